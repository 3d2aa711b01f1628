"""Read an answer from a reply. A wrong reading is far worse than none, so doubt gives `None`.

Every pattern here is bounded or cannot backtrack, so reading takes time in line with the reply's length.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from json_repair import repair_json

from comity.core.questions import Amount, Choice
from comity.core.text import storable
from comity.models.thought import split_thought

_TAG_NAMES = {"ans": "ans|answer|action", "comms": "comms?|communication|message"}
_DECORATION = " \t\r\n*_`'\"“”‘’.,;:!()[]{}"
_DOUBT = re.compile(r"\b(?:not|no|never|or|nor|unless|if|maybe|avoid|refuse|against|without)\b|n['’]t\b|[/?<]")
_BETWEEN_MENU_ITEMS = re.compile(r"[\W\d_]*+(?:(?:or|and|vs|versus)\b[\W_]*+(?:with\b[\W_]*+)?)?")
_OR_FOLLOWS = re.compile(r"[\W_]{0,6}or\b")
_HEDGE = re.compile(r"\b(?:if|unless|suppose|not|never|either|example|e\.g|instead of|rather than)\b|n['’]t\b")
_FINAL = re.compile(r"\bfinal(?:ly)?\b")
_NUMBER = re.compile(r"[$€£]? ?(\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.0{1,2})? ?(?:[$€£]|dollars?|usd|points?)?")
_VALUE = r"""(?:"([^"\n]{0,200})"|'([^'\n]{0,200})'|((?:[^,}\n"']|,(?=\d)){1,200}+)(?=[,}\n]|$))"""


class _Mention(NamedTuple):
    value: str | int | None
    start: int
    end: int


def read_answer(
    question: Choice | Amount, reply: str, *, cut_short: bool = False, alone: bool = True
) -> str | int | None:
    """The answer in a reply. With `alone`, this is the only question, so the bare answer will do."""
    text = split_thought(reply)[1].replace("&lt;", "<").replace("&gt;", ">").casefold()
    text = text.replace("“", '"').replace("”", '"')
    tag = question.tag if isinstance(question, Choice) else None
    if tag and (tagged := _tagged(question, tag, text, cut_short)):
        return _settle(_without_menus(tagged, text), text, hedges=True)
    if keyed := _keyed(question, text, cut_short, alone):
        return _settle(keyed, text, hedges=False)
    return None if cut_short or not alone else _value(question, text, exactly=True)


def read_reasoning(reply: str) -> str:
    """The `reasoning` of a JSON reply, or else the whole reply."""
    # The repair is not linear in time, so it gets only what looks like one ordinary object.
    found = re.search(r"""\{\s{0,20}["']reasoning["']""", reply, re.IGNORECASE)
    if found and len(body := reply[found.start() :]) < 20_000 and body.count("{") + body.count("[") < 20:
        try:
            repaired = repair_json(body, return_objects=True)
        except (ValueError, RecursionError):
            repaired = None
        for item in repaired if isinstance(repaired, list) else [repaired]:
            if isinstance(item, dict) and isinstance(first := next(iter(item.values()), None), str):
                return storable(first)
    return reply.strip()


def _value(question: Choice | Amount, words: str, *, exactly: bool = False) -> str | int | None:
    words = words.strip()
    if isinstance(question, Amount):
        number = re.fullmatch(rf"(-?){_NUMBER.pattern}", words.strip(" *`'\"").removesuffix("."))
        amount = int(number[1] + number[2].replace(",", "")) if number else None
        return amount if amount is not None and question.low <= amount <= question.high else None
    options = {label.casefold(): option for label, option in zip(question.shown, question.options, strict=True)}
    bare = words.strip(_DECORATION)
    for spelling in (words, bare, bare.removeprefix("option ")):
        if spelling in options:
            return options[spelling]
    if exactly or len(words.split()) > 6 or _DOUBT.search(words):
        return None
    # A label of a letter or two could be any small word, so it counts only by itself.
    named = [
        label
        for label in options
        if len(label) > 2 and re.search(rf"(?<![^\W\d_])(?:chat)?{re.escape(label)}(?![^\W\d_])", words)
    ]
    named = [label for label in named if not any(label != other and label in other for other in named)]
    return options[named[0]] if len(named) == 1 else None


def _tagged(question: Choice | Amount, tag: str, text: str, cut_short: bool) -> list[_Mention]:
    names = _TAG_NAMES.get(tag, re.escape(tag.casefold()))
    pattern = rf"< ?(?:{names}) ?>([^<]{{0,200}}+)(< ?[/\\]? ?(?:{names}) ?>)?"
    mentions = []
    end_of_words = len(text.rstrip(_DECORATION))
    for found in re.finditer(pattern, text):
        words = found[1] if found[2] else found[1].strip().partition("\n")[0]
        # What a cut-off reply ends on may be the first half of the menu.
        value = None if cut_short and found.end() >= end_of_words else _value(question, words)
        mentions.append(_Mention(value, found.start(), found.end()))
    return mentions


def _without_menus(mentions: list[_Mention], text: str) -> list[_Mention]:
    echoed = {mention for mention in mentions if _OR_FOLLOWS.match(text, mention.end)}
    listed: set[str | int | None] = set()
    for first, second in pairwise(mentions):
        joined = second.start - first.end < 30 and _BETWEEN_MENU_ITEMS.fullmatch(text, first.end, second.start)
        listed = listed | {first.value} if joined else set()
        # A menu names each option once, so a repeat straight after it is the answer.
        if joined and second.value not in listed:
            echoed |= {first, second}
    return [mention for mention in mentions if mention not in echoed]


def _keyed(question: Choice | Amount, text: str, cut_short: bool, alone: bool) -> list[_Mention]:
    """Values after the question's name as a JSON key or, failing that, as a label that starts a line."""
    name = re.escape(question.name.casefold())
    label = f"{name}|answer|choice|decision" if alone else name
    for key in (
        rf"""(?<!\\)["']{name}["']\s{{0,9}}:\s{{0,9}}""",
        rf"(?:^|[{{,])[ \t*#>-]{{0,9}}(?:my )?(?:final )?(?:{label})[ *]{{0,3}}[:=][ *]{{0,4}}",
    ):
        mentions = []
        for found in re.finditer(key + _VALUE, text, re.MULTILINE):
            words = found[1] or found[2] or found[3] or ""
            if not words.startswith(("<", "...")) and words != question.name:
                unfinished = cut_short and found[3] is not None and found.end() == len(text)
                start = found.start(found.lastindex or 0)
                mentions.append(_Mention(None if unfinished else _value(question, words), start, found.end()))
        if mentions:
            return mentions
    return []


def _settle(mentions: Sequence[_Mention], text: str, *, hedges: bool) -> str | int | None:
    """One value from all that a reply says: the only one that it asserts, or the last, if marked final."""
    if not mentions:
        return None

    def lead_up(mention: _Mention) -> str:
        before = text[max(0, mention.start - 80) : mention.start].rstrip(" \n*:`")
        return re.split(r"[.!?]\s|\n|>", before)[-1]

    last = mentions[-1]
    if len({mention.value for mention in mentions}) > 1:
        return last.value if _FINAL.search(lead_up(last)) and not _HEDGE.search(lead_up(last)) else None
    if hedges and all(_HEDGE.search(lead_up(mention)) for mention in mentions):
        return None
    return last.value
