"""Messages to standard error. Whatever a name or a reply holds, it is shown as text."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with terminal escapes and other control characters spelt out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        text = printable(record.getMessage())
        messages.print(f"Warning: {text}" if warning else text, style="yellow" if warning else None)


@contextmanager
def showing_messages() -> Iterator[None]:
    """Show the `comity` logger's messages, unless the program has set that logger up itself."""
    log, handler = logging.getLogger("comity"), _ToStandardError()
    if log.handlers:
        yield
        return
    level = log.level
    log.addHandler(handler)
    log.setLevel(level or logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
