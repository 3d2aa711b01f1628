"""A user's own game or rule, named as `file.py:function` or passed in."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from comity.core.errors import ComityError
from comity.files.code.loading import UserCode, blame, from_file, passed_in
from comity.games.game import accepts

__all__ = ["UserCode", "blame", "load_code", "names_code"]


def names_code(setting: object) -> bool:
    return callable(setting) or ".py" in str(setting).lower()


def load_code(setting: str | Callable[..., Any], folder: Path, *, game: bool) -> UserCode:
    if callable(setting) and not inspect.isfunction(setting):
        raise ComityError(f"{setting!r} should be a plain function.")
    code = passed_in(setting) if callable(setting) else from_file(setting, folder)
    shape = "async def play(a, b, match)` or `async def play(seats, match)" if game else "def rule(turn)"
    fits = any(accepts(code.function, count) for count in ((2, 3) if game else (1,)))
    if not fits or inspect.iscoroutinefunction(code.function) != game:
        raise ComityError(f'"{code.name}" should have the form `{shape}`.')
    return code
