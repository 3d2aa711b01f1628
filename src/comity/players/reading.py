"""Read an answer only where the reply's structure makes it plain. A wrong reading is far worse than none.

Of all the places where a reply states an answer, only the last can count. It must have its sentence to itself, and
what follows must leave it standing.
"""

import html
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise

from json_repair import repair_json

from comity.core.questions import Amount, Choice
from comity.core.requests import Reply
from comity.core.text import storable
from comity.models.thought import split_thought
from comity.players.declarations import PRAISE, is_fragment, leads_to_answer, only_declares
from comity.players.json_objects import json_objects
from comity.players.statements import Statement, statements, without_unasked
from comity.players.values import Value, alludes_to_another, mentions

_LONGEST_SENTENCE = 400
_ENTITY = re.compile(r"&#?\w{1,8};")
_WRAPPING = re.compile(r"\\(?=[<>$_*])|^ {0,9}```\w{0,9} *$|\r|<\|\w{1,20}\|>\Z", re.MULTILINE)
# The stops of "e.g.", "vs." and an ellipsis end no sentence.
_SENTENCE_END = re.compile(r"""(?<!\.\w)(?<!\bvs)(?<!\.)[.!?][*_"')]{0,4}(?:\s|\Z)|[。！\n]""")
_LIST_ITEM = re.compile(r"(?:^|\n) *(?:[-*•]|\w[.)]) [^\n]*\Z")
_BETWEEN_MENU_ITEMS = re.compile(r"[\W\d_]*+(?:(?P<either>or)\b[\W_]*+|(?:and|vs|versus)\b[\W_]*+)?")
# "Wait, ...", "On second thought, ..." and "Scratch that." have this shape, and an explanation seldom has.
_INTERJECTION = re.compile(r"\W*+(?:[\w']++(?: [\w']++){0,2} ?[,—–…]|[\w']++(?: [\w']++)?\.|[\w']++!)")
# "That was their move" speaks of what went before, which was then a quotation.
_REMARK = re.compile(r"\W*+(?:that|which|(?:this|it) (?:is|was|would)|\w+ly)\b")
_FIRST_PERSON = re.compile(r"\b(?:i|my|here)\b")
_WORD = re.compile(r"[^\W_]+")


def read_answers(questions: Sequence[Choice | Amount], reply: Reply) -> list[Value | None]:
    """Each question's answer, or `None` where the reply leaves any doubt."""
    if reply.cut_short:
        return [None] * len(questions)
    text = _plain_text(split_thought(reply.text)[1])
    tags = [question.tag if isinstance(question, Choice) else None for question in questions]
    text = without_unasked(text, tags)
    objects = list(json_objects(text))
    stated = [statements(question, text, objects, alone=len(questions) == 1) for question in questions]
    names = frozenset(_WORD.findall(" ".join(question.name for question in questions).casefold()))
    answers = []
    for question, tag, own in zip(questions, tags, stated, strict=True):
        # Where two questions share a tag, nothing says which of two different answers is whose.
        unclear = tag and tags.count(tag) > 1 and len({statement.value for statement in own}) > 1
        others = (statement for found in stated if found is not own for statement in found)
        answers.append(None if unclear else _answer(question, own, _blanked(text, others), names))
    return answers


def read_reasoning(reply: str) -> str:
    """The `reasoning` of a JSON reply, or else the whole reply."""
    # The repair is not linear in time, so it gets only what looks like one ordinary object.
    found = re.search(r"""[{,]\s{0,20}(["']reasoning["']\s{0,9}:)""", reply, re.IGNORECASE)
    if found and len(body := "{" + reply[found.start(1) :]) < 20_000 and body.count("{") + body.count("[") < 20:
        try:
            repaired = repair_json(body, return_objects=True)
        except (ValueError, RecursionError):
            repaired = None
        for item in repaired if isinstance(repaired, list) else [repaired]:
            if isinstance(item, dict) and isinstance(first := next(iter(item.values()), None), str):
                return storable(first)
    return reply.strip()


def _plain_text(said: str) -> str:
    """The reply without its escapes, code fences, end-of-turn token and letter case."""
    text = said.strip()
    if text.startswith('"'):
        with suppress(ValueError):
            text = json.loads(text)
    text = _WRAPPING.sub("", _ENTITY.sub(lambda entity: html.unescape(entity[0]), text.replace("\r\n", "\n")))
    if '"' not in text:
        text = text.replace("“", '"').replace("”", '"')
    return text.replace("’", "'").replace("\xa0", " ").casefold().strip()


def _blanked(text: str, spans: Iterable[Statement]) -> str:
    letters = list(text)
    for start, end, *_ in spans:
        letters[start:end] = " " * (end - start)
    return "".join(letters)


def _answer(question: Choice | Amount, stated: list[Statement], text: str, names: frozenset[str]) -> Value | None:
    listed, echoed = _menus(stated, text)
    stated = [statement for statement in stated if statement not in echoed]
    if not stated or (value := (last := stated[-1]).value) is None or last in listed:
        return None
    repeats = (statement for statement in stated[:-1] if statement.value == value)
    before, after = _blanked(text, repeats)[: last.start], _blanked(text, echoed)[last.end :]
    ends_reply = not _WORD.search(after)
    names |= PRAISE if ends_reply else frozenset()
    disputed = any(statement.value not in (None, value) for statement in stated)
    names |= frozenset() if disputed else {"next"}
    unrivalled = ends_reply and not last.bare and not alludes_to_another(question, value, before)
    appended = unrivalled and not after.strip() and is_fragment(_last_sentence(before))
    if not (appended or _has_its_sentence(before, after, names)) or not _left_standing(question, value, after, names):
        return None
    # An answer replaces an earlier one only as the marked end of the reply. Otherwise the two may survey the options.
    if disputed and (last.bare or not ends_reply or _LIST_ITEM.search(before[-_LONGEST_SENTENCE:])):
        return None
    above = before.removesuffix(_last_sentence(before)).rstrip(" \t\n*_-")
    if not above.endswith(":") and not (_WORD.match(above[-1:]) and (last.bare or not ends_reply)):
        return value
    # The line above introduces it, and might say "they answered".
    line = _last_sentence(above)
    own = _FIRST_PERSON.search(line) or only_declares(line.rpartition(",")[2], names)
    return value if (own and unrivalled) or leads_to_answer(line, names) else None


def _has_its_sentence(before: str, after: str, names: frozenset[str]) -> bool:
    lead, rest = _last_sentence(before), _SENTENCE_END.split(after, maxsplit=1)[0]
    ends_a_quotation = rest.count('"') > lead.count('"') or after.startswith(('."', '!"'))
    return not ends_a_quotation and leads_to_answer(lead, names) and only_declares(rest, names)


def _left_standing(question: Choice | Amount, value: Value, after: str, names: frozenset[str]) -> bool:
    """Whether what follows asks nothing, has no afterthought, and names an answer only to declare this one again."""
    if "?" in after or alludes_to_another(question, value, after):
        return False
    sentences = "".join(_SENTENCE_END.split(after, maxsplit=1)[1:])
    opening = _INTERJECTION.match(sentences)
    if _REMARK.match(sentences) or (opening and not only_declares(opening[0], names)):
        return False
    return all(leads_to_answer(_last_sentence(after, place), names) for _, place in mentions(question, after))


def _last_sentence(text: str, end: int | None = None) -> str:
    end = len(text) if end is None else end
    return _SENTENCE_END.split(text[max(0, end - _LONGEST_SENTENCE) : end])[-1]


def _menus(stated: list[Statement], text: str) -> tuple[set[Statement], set[Statement]]:
    """The statements that stand in a row of different answers, and those of them that are joined by "or"."""
    listed: set[Statement] = set()
    echoed: set[Statement] = set()
    row: dict[Value | None, Statement] = {}
    for first, second in pairwise(statement for statement in stated if statement.value is not None):
        joint = _BETWEEN_MENU_ITEMS.fullmatch(text, first.end, second.start)
        row[first.value] = first
        # A menu names each option once, so a repeat straight after it is the answer.
        if not joint or second.value in row:
            row = {}
            continue
        listed |= {first, second}
        if joint["either"]:
            echoed |= {*row.values(), second}
    return listed, echoed
