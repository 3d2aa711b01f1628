"""Separate a reasoning model's private thought from what it says."""

import re

_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)


def split_thought(reply: str) -> tuple[str, str]:
    """Return the thought and the rest. Either tag may be missing: a template opens it, or a limit cuts it."""
    thought: list[str] = []
    said: list[str] = []
    inside, start = False, 0
    for tag in _TAG.finditer(reply):
        piece, closing = reply[start : tag.start()], bool(tag[1])
        if closing and not inside:
            thought += said
            said.clear()
        (thought if inside or closing else said).append(piece)
        inside, start = not closing, tag.end()
    if not start:
        return "", reply
    (thought if inside else said).append(reply[start:])
    return "\n".join(filter(None, map(str.strip, thought))), "".join(said).strip()
