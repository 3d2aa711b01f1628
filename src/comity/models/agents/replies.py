"""From what an agent said to a reply, with its thought apart and no secret in it."""

import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote

from comity.core.requests import Reply, Request
from comity.core.text import storable
from comity.models.thought import split_parts

SECRET_NAME = re.compile(r"key|token|secret|passw|credential|auth|cookie|signature", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)", re.IGNORECASE)
# A placeholder such as "x", for a server that wants no key, is no secret and is part of many words.
_SHORTEST_SECRET = 8
MOST_CHARACTERS = 1_000_000


class Secrets:
    """These values, and that of every variable in the environment which is named like a key."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        named = (value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
        spellings = {
            spelling
            for value in map(storable, (*values, *named))
            if len(value) >= _SHORTEST_SECRET
            for spelling in (value, json.dumps(value)[1:-1], value.replace("/", "\\/"), quote(value, safe=""))
        }
        self._spellings = sorted(spellings, key=len, reverse=True)

    def hidden(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, "[key]")
        return storable(text)


def reply_of(content: object, request: Request, secrets: Secrets) -> Reply:
    thought, said = map(secrets.hidden, split_parts(content))
    return Reply(said, thought=thought, details={"session": request.session} if request.session else {})
