"""The built-in word lists for politeness and for coordination, written for this project. English only."""

import polars as pl

# Where a sentence starts: the text's start, or after a full stop or a line break.
_START = r"(?:^|[.!?\n])[^a-z0-9]{0,6}"


def _any_of(words: str) -> str:
    return rf"(?-u:\b)(?:{'|'.join(word.strip() for word in words.split(','))})(?-u:\b)"


POLITE = {
    "thanks": _any_of("thanks, thank you, i (?:really |truly )?appreciate, grateful"),
    "apology": _any_of("sorry, apologi[sz]e, apologies, excuse me, forgive me, pardon, oops"),
    "hedge": _any_of(
        "maybe, perhaps, possibly, probably, might, may, seems?, appears?, apparently, likely, somewhat, "
        "suggests?, tends? to, i (?:think|guess|suppose|believe|feel|wonder|suspect), sort of, kind of"
    ),
    "please": _any_of("please, kindly"),
    "deference": _START + _any_of("great, good, nice, excellent, interesting, cool, awesome, wonderful, fantastic"),
    "greeting": _START + _any_of("hi, hello, hey, greetings, good (?:morning|afternoon|evening)"),
}

# The paper counts these as politeness too, which is why nearly every utterance has some.
_ALSO_COUNTED = (
    _any_of("i, me, my, mine, myself, we, us, our, ours, you, your, yours, yourself, actually, really, in fact"),
    _START + _any_of("what, why, who, how, so, then, and, but, or"),
    _any_of(
        "good, great, best, better, well, like, love, happy, glad, fun, enjoy, welcome, helpful, clear, right, "
        "work, easy, perfect, amazing, beautiful, important, ready, bad, wrong, hard, problem, issue, error, "
        "fail, risk, difficult, sad, poor, lost, worry"
    ),
)

# The eight classes of function word of Danescu-Niculescu-Mizil et al. (2012).
FUNCTION_WORDS = {
    "article": _any_of("a, an, the"),
    "auxiliary": _any_of(
        "am, is, are, was, were, be, been, being, have, has, had, do, does, did, will, would, shall, should, "
        "can, could, may, might, must, [a-z]+['’](?:m|re|ve|ll|d|t), (?:it|that|there|what|let)['’]s"
    ),
    "conjunction": _any_of(
        "and, but, or, nor, so, because, although, though, if, unless, while, whereas, whether, when, until, "
        "as, also, however, then, how"
    ),
    "adverb": _any_of(
        "very, really, just, quite, too, so, also, even, still, only, rather, here, there, now, soon, often, "
        "again, well, maybe, perhaps, actually, truly, simply, absolutely, definitely, about, how, when, where"
    ),
    "personal_pronoun": _any_of(
        "i, me, my, mine, myself, we, us, our, ours, you, your, yours, yourself, he, him, his, she, her, "
        "hers, they, them, their, theirs"
    ),
    "impersonal_pronoun": _any_of(
        "it, its, itself, this, that, these, those, what, which, who, whatever, other, things?, "
        "(?:some|any|every|no)(?:thing|one|body)"
    ),
    "preposition": _any_of(
        "to, of, in, on, at, by, for, with, from, about, into, over, under, through, between, after, before, "
        "during, without, within, across, against, around, as, up, out, off"
    ),
    "quantifier": _any_of(
        "all, any, some, each, every, both, either, few, many, much, more, most, less, least, several, lots?, "
        "enough, another, else, whole, bit, plenty"
    ),
}


def built_in_marks(texts: pl.Series) -> pl.DataFrame:
    """For each text: `polite`, a `polite:NAME` for each marker, and a `word:NAME` for each class of word."""
    text = pl.col("text")
    return (
        texts.str.to_lowercase()
        .to_frame("text")
        .select(
            *(text.str.contains(pattern).alias(f"polite:{name}") for name, pattern in POLITE.items()),
            *(text.str.contains(pattern).alias(f"word:{name}") for name, pattern in FUNCTION_WORDS.items()),
            polite=text.str.contains("|".join(_ALSO_COUNTED)),
        )
        .with_columns(polite=pl.any_horizontal("polite", pl.col("^polite:.*$")))
    )
