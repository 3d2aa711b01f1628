"""Find the places where a reply states an answer in a set form: in a tag, a JSON object, after a label, or by itself.

Every pattern is bounded or cannot backtrack, so the time is in line with the reply's length.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from comity.core.questions import Amount, Choice
from comity.players.json_objects import JsonObject
from comity.players.values import Value, value_of

_TAG_NAMES = {"ans": "ans|answer|action", "comms": "comms?|communication|message"}
_ANY_ANSWER = "answer|choice|decision"
_LINE = re.compile(r"^[ \t]{0,9}+(\S[^\n]{0,120}+)$", re.MULTILINE)
_LAST_IN_BOLD = re.compile(r"(?:\*\*([^*\n]{1,120}+)\*\*|\\boxed\{(?:\\text\{)?([^{}\n]{1,120}+)\}\}?)[.!$\s]{0,9}\Z")


class Statement(NamedTuple):
    """`value` is `None` where the form is there and what it holds is no answer. `bare` has no tag, key or label."""

    start: int
    end: int
    value: Value | None
    bare: bool = False


def without_unasked(text: str, tags: list[str | None]) -> str:
    """Rules that name both a message and an action get both, even in a turn that asks for one of them."""
    unasked = _TAG_NAMES.keys() - tags
    if len(unasked) != 1:
        return text
    tag = unasked.pop()
    return re.sub(rf"<{tag}>[^<]{{0,40}}+</{tag}>", " ", text)


def statements(question: Choice | Amount, text: str, objects: list[JsonObject], *, alone: bool) -> list[Statement]:
    """In order. With `alone`, this is the only question, so an answer need not say which one it is to."""
    # Beside a message, "my decision" is the action.
    sole = alone and not (isinstance(question, Choice) and question.tag == "comms")
    found = [*_keyed(question, objects, sole), *_tagged(question, text, sole), *_labelled(question, text, sole)]
    found += _bare(question, text) if alone else []
    # What lies within another statement, or within any object, is only a part of that.
    taken = bytearray(len(text))
    for _, start, end in objects:
        taken[start + 1 : end] = b"\1" * (end - start - 1)
    outermost = []
    for statement in found:
        start, end = statement.start, statement.end
        if not taken[start] and (text[start] == "{" or 1 not in taken[start:end]):
            taken[start:end] = b"\1" * (end - start)
            outermost.append(statement)
    return sorted(outermost, key=lambda statement: statement.start)


def _label(question: Choice | Amount, alone: bool) -> str:
    name = "[ _-]".join(map(re.escape, re.split("[ _-]", question.name.casefold())))
    return rf"(?:my[ _])?(?:final[ _])?(?:{name}|{_ANY_ANSWER})" if alone else rf"(?:my[ _])?{name}"


def _keyed(question: Choice | Amount, objects: list[JsonObject], alone: bool) -> Iterator[Statement]:
    name, label = question.name.casefold(), re.compile(_label(question, alone))
    for members, start, end in objects:
        given = [(key.casefold(), words.casefold()) for key, words in members if label.fullmatch(key.casefold())]
        read = [(key, value_of(question, re.sub(r"^<(\w+)>(.*)</\1>$", r"\2", words))) for key, words in given]
        # A key such as "decision" may hold prose, which the question's own key may not.
        values = {value for key, value in read if value is not None or key == name or key.startswith("final")}
        if given:
            yield Statement(start, end, values.pop() if len(values) == 1 else None)


def _tagged(question: Choice | Amount, text: str, alone: bool) -> Iterator[Statement]:
    if tag := isinstance(question, Choice) and question.tag:
        names = _TAG_NAMES.get(tag, re.escape(tag.casefold()))
    else:
        names = re.escape(question.name.casefold()) + ("|ans|answer" if alone else "")
    closing = rf"< ?[/\\]{{1,2}} ?(?:{names}) ?>|<(?:{names})>(?!\w)"
    for found in re.finditer(rf"< ?(?:{names}) ?>(?:([^<]{{0,400}}+)(?:{closing})|\s{{0,9}}([^<\n]{{0,400}}))", text):
        yield Statement(found.start(), found.end(), value_of(question, found[1] or found[2] or ""))


def _labelled(question: Choice | Amount, text: str, alone: bool) -> Iterator[Statement]:
    pattern = (
        rf"(?:^|(?<=[.!] ))[ \t*#-]{{0,9}}+(\"?{_label(question, alone)}\"?[ *]{{0,3}}[:=][ *]{{0,4}}+"
        r"([^\s<{`](?:[^\n.]|\.(?! )){0,200}+))"
    )
    for found in re.finditer(pattern, text, re.MULTILINE):
        yield Statement(*found.span(1), value_of(question, found[2]))


def _bare(question: Choice | Amount, text: str) -> Iterator[Statement]:
    for line in _LINE.finditer(text):
        # With a colon or a comma after it, it is a heading or part of a list.
        if line[1].rstrip("* ")[-1:] not in ":," and (value := value_of(question, line[1], exactly=True)) is not None:
            yield Statement(*line.span(1), value, bare=True)
    last = _LAST_IN_BOLD.search(text, max(0, len(text) - 160))
    if last and (value := value_of(question, last[1] or last[2], exactly=True)) is not None:
        yield Statement(*last.span(), value, bare=True)
