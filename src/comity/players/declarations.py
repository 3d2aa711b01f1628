"""Tell whether the words around an answer only declare it.

The vocabulary is closed, and holds the words of "so my final answer is". Any other word might deny the answer, quote
it or give it to someone else, so a gap here costs a second request, and never a wrong reading.
"""

import re

_DECLARING = """
    i i'll i'm i've me my we our let's it it's that that's this here here's the a
    am is are be will shall must should have has going to for with in on and now again still also
    choose choosing chosen decide decided pick picking select opt play go stick sticking continue hunt drive
    say tell announce send sending mean meant revise revised corrected correction updated
    answer action choice decision move response reply message announcement amount json xml
    final finally actual so therefore thus hence overall ultimately conclusion ok okay sure
"""
_VOCABULARY = frozenset(_DECLARING.split())
# These declare only when nothing follows: "the best move is x" may go on to choose another.
PRAISE = frozenset(["best", "optimal", "safest", "rational", "option"])
# Their words say more when apart, as in "the final round".
_PHRASES = (
    r"this (?:round|time|turn)|course of action|and then|here you go|good luck|thanks|thank you"
    r"|in (?:the )?(?:requested|required|specified|json) (?:json )?format"
)
# A phrase, a word, or a sign that is neither punctuation nor emphasis.
_TOKEN = re.compile(rf"((?:{_PHRASES})\b)|[^\W_]+(?:'[^\W_]+)?|[^\w\s*`'\".,;:!()\[\]#$—–-]")
_CONCLUDES = re.compile(
    r"[,;—–-] ?(?:and )?(?:so|therefore|thus|hence)\b|(?:\b(?:so|therefore|thus|hence) |[;—–] ?)(?:i|my)\b"
)
_GIVES_A_REASON = re.compile(r"\W*(?:since|because|given|considering|based on|as|to|although|despite)\b")
_OWN_CLAUSE = re.compile(r",.*\b(?:i|my)\b")
# What makes words a clause that an answer could complete: a subject anywhere, or a last word that wants another.
_CLAUSE = re.compile(
    r"\b(?:i|we|you|it|he|she|they|the|their|partner|opponent|player|prisoner|other)\b"
    r"|(?:\b(?:not?|never|but|n?or|of|as|like|than|from|against|except|was|were|would|could|might|chose|said|wrote)"
    r"|n't|ed|[,:;=>(\"'`~/|→—–.-])\s*\Z"
)


def is_fragment(words: str) -> bool:
    """Whether the words are a note or a heading, such as "round 3:", and no sentence that runs on into an answer."""
    words = re.sub(r"(?<=\d):\s*\Z", "", words)
    return not _CLAUSE.search(words) and not only_declares("".join(re.findall(r"(?<!\S)\S+\s*\Z", words)))


def only_declares(words: str, names: frozenset[str] = frozenset()) -> bool:
    """Whether every word is of the vocabulary, or of the `names` of what was asked."""
    return not _other_words(words, names)


def leads_to_answer(sentence: str, names: frozenset[str]) -> bool:
    """Whether the start of a sentence only declares what follows, by itself or as the conclusion from a reason."""
    others = _other_words(sentence, names)
    if not others:
        return True
    last, rest = others[-1][0], sentence[others[-1].end() :]
    if _CONCLUDES.search(rest) or (last == "but" and rest.startswith((" i ", " i'", " my "))):
        return True
    return bool(_GIVES_A_REASON.match(sentence) and _OWN_CLAUSE.search(rest))


def _other_words(words: str, names: frozenset[str]) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(words) if not (token[1] or token[0] in _VOCABULARY or token[0] in names)]
