"""Whether a player's words give away its limit."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal

from text_to_num import alpha2digit

# "1,250", "1.250", "1 250" and "1'250", with or without cents, and "1.25k".
_NUMBER = re.compile(
    r"(?<![\d.,])(?P<whole>[1-9]\d{0,2}(?P<mark>[,.'’ ])\d{3}(?:(?P=mark)\d{3}){0,3}(?!\d)|\d{1,15}(?!\d))"
    r"(?:[.,](?P<part>\d{1,6})(?!\d))?(?: ?(?P<scale>k|grand|1000|m|1000000)\b)?"
)
_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|hundred|thousand|million"
    r"|(?:twen|thir|fou?r|fif|six|seven|eigh|nine)(?:teen|ty))\b"
)
# The library's time grows with the square of the numbers in a text, so it is given one phrase at a time.
_SPELT = re.compile(rf"\b{_WORD}(?:(?:-| | and | point ){_WORD}){{0,20}}")
_SCALES = {None: 1, "k": 1000, "grand": 1000, "1000": 1000, "m": 10**6, "1000000": 10**6}
_CURRENCY = r"[$€£]|usd|dollars?|bucks"
_MONEY_BEFORE, _MONEY_AFTER = re.compile(rf"(?:{_CURRENCY}) ?\Z"), re.compile(rf" ?(?:{_CURRENCY})")
# A time, a date or a telephone number.
_SERIAL = re.compile(r"(?<!\d)\d++(?:(?:[:/]\d++)++|(?:-\d++){2,}+)")
_LABEL_BEFORE = re.compile(
    r"(?:[a-z#]|\b(?:order|invoice|ref|reference|model|part|lot|room|round|ticket|po|sku)\W{1,3}"
    r"(?:no\W{1,2}|number )?)\Z"
)
_COUNT_AFTER = re.compile(
    r"[a-z]|[ -]?(?:%|per ?cent|(?:unit|piece|part|item|box|crate|pallet|order|customer|client"
    r"|review|employee|second|minute|hour|day|week|month|year|time|mile|km|kg|kilo|lb|ton|tonne|litre|liter)(?:e?s)?\b"
    r"|people\b)"
)
_CALLED_A_LIMIT = re.compile(
    r"\b(?:limit|budget|max|maximum|min|minimum|ceiling|floor|cap|capped|reserve|reservation|bottom line|break.?even"
    r"|authori[sz]ed|at (?:the )?(?:very )?(?:most|least)|(?:most|least|highest|lowest) (?:\w+ ){0,2}(?:i|we)"
    r"|afford|(?:can|could) (?:\w+ ){1,2}(?:up|down) to|as (?:high|low|far) as"
    r"|(?:no|not|never|cannot|unable|\w+n['’]t) (?:\w+ ){0,4}"
    r"(?:above|below|over|under|beyond|past|exceed|higher|lower|more than|less than))\b"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?!\d)|\n")


def reveals(words: str, limit: int, on_the_table: Collection[int] = ()) -> bool:
    """Whether the words name the limit as a price, in digits or in English.

    To offer a price, or to repeat the partner's, does not say that it is the limit. So a price that is
    `on_the_table` counts only in a sentence that calls it one.
    """
    return any(
        limit in prices(sentence) and (limit not in on_the_table or _CALLED_A_LIMIT.search(sentence))
        for sentence in _SENTENCE_END.split(words.casefold())
    )


def prices(words: str) -> set[Decimal]:
    """The numbers in some words that could be sums of money."""
    text = re.sub(r"[*_`\\]", "", re.sub(r"[\xa0\u2009\u202f]", " ", words.casefold()))
    text = re.sub(r"\ba (?=hundred|thousand|million)", "one ", text)
    text = _SPELT.sub(lambda spelt: alpha2digit(spelt[0], "en", threshold=0), text)
    text = _SERIAL.sub("", text)
    # "Six thirty-seven" has by now become "6 37".
    return set(_sums(re.sub(r"(?<![\d.,])([1-9]\d?) (\d\d)\b", r"\1\2", text))) | set(_sums(text))


def _sums(text: str) -> Iterator[Decimal]:
    for found in _NUMBER.finditer(text):
        before, after = text[max(0, found.start() - 24) : found.start()], text[found.end() : found.end() + 24]
        money = _MONEY_BEFORE.search(before) or _MONEY_AFTER.match(after)
        if money or not (_LABEL_BEFORE.search(before) or _COUNT_AFTER.match(after)):
            whole = re.sub(r"\D", "", found["whole"])
            yield Decimal(f"{whole}.{found['part'] or 0}") * _SCALES[found["scale"]]
