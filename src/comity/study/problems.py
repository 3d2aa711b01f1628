"""Collect the mistakes in a study, so that they are all reported together."""

from collections.abc import Iterator
from contextlib import contextmanager

from comity.core.errors import ComityError

_MOST_SHOWN = 40


class Problems:
    def __init__(self, source: str) -> None:
        self._source = source
        self._found: dict[str, None] = {}

    def add(self, where: str, message: str) -> None:
        # Settings from the command line have no file, and so no place in one but their own name.
        place = f"{self._source}, {where}" if self._source else ".".join(where.split(".")[2:])
        self._found[f"{place}: {message}" if place else message[0].upper() + message[1:]] = None
        if len(self._found) >= _MOST_SHOWN:
            self._found["There may be more."] = None
            raise _TooMany("\n".join(self._found))

    @contextmanager
    def at(self, where: str) -> Iterator[None]:
        """Note an error raised inside as a problem at this place, and go on."""
        try:
            yield
        except _TooMany:
            raise
        except ComityError as error:
            self.add(where, str(error))

    @property
    def any(self) -> bool:
        return bool(self._found)

    def raise_any(self) -> None:
        if self._found:
            raise ComityError("\n".join(self._found))


class _TooMany(ComityError):
    pass
