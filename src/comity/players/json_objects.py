"""Find the JSON objects in a reply, as models write them: with quotes left raw, commas astray and comments.

A repairing parser would take more than linear time, and would not say where an object ends. Here a string runs to the
first quote that is followed by another key or by the object's end, and so no character is passed twice.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

_KEY = r"""(?:"[^"\n]{0,80}+"|'[^'\n]{0,80}+'|(?<!\w)\w{1,80}+)\s{0,9}+:"""
_GAP = r"\s{0,80}+(?:(?://|\#|/\*)[^\n}]{0,200}+\s{0,80}+)?+"
_NEXT = rf"{_GAP},?{_GAP}(?:\}}|{_KEY}|(?:```\s{{0,9}})?\Z)"
_OPENING = re.compile(rf"\{{{_GAP}{_KEY}")
_PIECE = re.compile(
    rf"""(?P<key>{_KEY})\s*+(?:
        (?P<quote>["'])(?P<string>(?:\\.|(?!(?P=quote){_NEXT}).)*+)(?P<closed>(?P=quote))?
        |(?P<scalar>(?:[^,{{}}\[\]\n"'\#/]|,(?=\d)|/(?![/*])){{1,120}}+)(?={_NEXT}){_GAP}
    )?
    |(?<!\\)"(?:\\.|[^"\\])*+"|(?<!:)//[^\n}}]*+|(?P<bracket>[{{}}\[\]])""",
    re.VERBOSE | re.DOTALL,
)


class JsonObject(NamedTuple):
    """Its own members, without those of the objects inside it. A value that is not a string or a scalar is empty."""

    members: list[tuple[str, str]]
    start: int
    end: int


def json_objects(text: str) -> Iterator[JsonObject]:
    """The outermost objects, in order."""
    end = 0
    while opening := _OPENING.search(text, end):
        members, depth, end = [], 0, len(text)
        for piece in _PIECE.finditer(text, opening.start()):
            if piece["bracket"]:
                depth += 1 if piece["bracket"] in "{[" else -1
            elif piece["key"] and depth == 1:
                members.append((_decoded(piece["key"][:-1].strip().strip("\"'")), _value(piece)))
            if not depth:
                end = piece.end()
                break
        else:
            # With no closing brace, only a closing quote at the very end shows that the object is whole.
            if depth > 1 or not piece["closed"] or text[piece.end() :].strip(" \n`"):
                members = [(key, "") for key, _ in members]
        yield JsonObject(members, opening.start(), end)


def _value(member: re.Match[str]) -> str:
    return _decoded(member["string"]) if member["closed"] else member["scalar"] or ""


def _decoded(string: str) -> str:
    try:
        return str(json.loads(f'"{string}"', strict=False)) if "\\" in string else string
    except ValueError:
        return string
