"""From the few words inside a tag or after a key to an option or an amount. All text here is case-folded."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from text_to_num import text2num

from comity.core.questions import Amount, Choice
from comity.players.declarations import only_declares

Value = str | int

_LONGEST_PHRASE = 120
_DECORATION = " \t\r\n*_`'\"“”‘’.,;:!()[]{}"
# What may follow an option, as in "GPT-4o", "Qwen3", "Claude 3.5 Sonnet" and "stag hunt".
_SUFFIX = re.compile(
    r"(?:[ -]?[rv]?\d[\w.]*+|[ -](?:sonnet|opus|haiku|pro|flash|turbo|mini|large|small|instruct|hunt|again))*+"
)
_CURRENCY = r"(?:us)?[$€£¥]|usd|eur|gbp"
_UNITS = r"(?:us )?dollars?|bucks|euros?|pounds?|points?|pts|tokens?|coins?|credits?|units?|ton(?:ne)?s?|fish"
_DIGITS = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+)(?:\.00?)?")
_SHARES = frozenset(["all", "everything", "half", "third", "quarter", "double", "nothing", "none"])


def value_of(question: Choice | Amount, words: str, *, exactly: bool = False) -> Value | None:
    """What the words come to. Unless `exactly`, an option may stand in a phrase such as "hunt the stag"."""
    words = words.strip()
    if isinstance(question, Amount):
        return _amount(question, words) if len(words) <= _LONGEST_PHRASE else None
    options, bare = _by_label(question), words.strip(_DECORATION)
    for spelling in (words, words.removesuffix("."), bare, bare.removeprefix("option ")):
        if spelling in options:
            return options[spelling]
    if exactly or len(words) > _LONGEST_PHRASE:
        return None
    named = list(_labels(tuple(options)).finditer(bare))
    # A label of a letter or two could be any small word, so it counts only by itself.
    if len(named) != 1 or len(label := named[0][1]) <= 2:
        return None
    before, after = bare[: named[0].start()], bare[named[0].end() :]
    whole = not after or (not label[-1].isdigit() and _SUFFIX.fullmatch(after))
    return options[label] if whole and only_declares(before) else None


def mentions(question: Choice | Amount, prose: str) -> Iterator[tuple[Value | None, int]]:
    """Each option or amount that the prose names, and where. `None` is an amount that is not in plain digits."""
    if isinstance(question, Amount):
        for word in re.finditer(r"-?\d+(?:[.,]\d+)*%?|[^\W\d_]+", prose):
            if word[0][-1].isdigit() or word[0] in _SHARES or word[0][-1] == "%" or _spelt(word[0]) is not None:
                yield value_of(question, word[0]), word.start()
        return
    options = _by_label(question)
    for found in _labels(tuple(options)).finditer(prose):
        yield options[found[1]], found.start()


def alludes_to_another(question: Choice | Amount, value: Value, prose: str) -> bool:
    """Whether the prose names another answer, in any form: "defecting" and "defection" name "defect"."""
    if any(named != value for named, _ in mentions(question, prose)):
        return True
    if isinstance(question, Amount):
        return False
    stems = [label.removesuffix("e") for label, option in _by_label(question).items() if option != value]
    return any(re.search(rf"\b{re.escape(stem)}", prose) for stem in stems if len(stem) > 3)


def _by_label(question: Choice) -> dict[str, str]:
    labels = (label.casefold().replace("’", "'") for label in question.shown)
    return dict(zip(labels, question.options, strict=True))


@lru_cache(maxsize=64)
def _labels(labels: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    return re.compile(rf"(?<![^\W_])(?:chat)?({longest_first})(?![^\W\d_])(?!(?<=\d)\d)")


def _amount(question: Amount, words: str) -> int | None:
    counted = re.findall(r"how many (\w+)", question.prompt.casefold())
    unit = "|".join([_CURRENCY, _UNITS, *counted])
    found = re.fullmatch(
        rf"(?P<sign>\+|-|minus |negative )?(?:(?:{_CURRENCY}) ?)?(?P<inner>-)?(?P<number>.+?)(?: ?(?:{unit})){{0,2}}"
        rf"(?:(?: out of | of | ?/ ?)(?:the |my )?(?:{_CURRENCY})?{question.high}(?: (?:{unit}))?)?",
        re.sub(r"[*`\"']", "", words).replace("−", "-").strip().rstrip(".!"),
    )
    if not found or (found["sign"] and found["inner"]):
        return None
    digits = _DIGITS.fullmatch(found["number"])
    size = int(digits[1].replace(",", "")) if digits else _spelt(found["number"].removeprefix("a "))
    if size is None:
        return None
    amount = -size if found["inner"] or found["sign"] not in (None, "+") else size
    return amount if question.low <= amount <= question.high else None


def _spelt(words: str) -> int | None:
    # The library also takes "tens" for 10, the letter o for 0, and "zero five" for 5.
    if re.fullmatch(r"(?!zero.)[a-z][a-z -]{1,120}[a-rt-z]", words):
        with suppress(ValueError):
            return int(text2num(words, "en"))
    return None
