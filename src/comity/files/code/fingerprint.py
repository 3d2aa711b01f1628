"""The key of a function, class or object that was passed in: its code, and all that it holds."""

import inspect
from collections.abc import Callable
from types import CodeType
from typing import Any

from comity.core.keys import digest

_PLAIN = (str, int, float, bool, tuple, list, dict, type(None))


def fingerprint(function: Callable[..., Any]) -> tuple[str, frozenset[str]]:
    parts = [part for _, part in inspect.getmembers(function, inspect.isfunction)]
    if inspect.isfunction(function):
        return digest(_described(function, set())), frozenset([function.__code__.co_filename])
    return digest([_described(part, set()) for part in parts]), frozenset(p.__code__.co_filename for p in parts)


def _described(value: Any, seen: set[int]) -> Any:
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, [_described(item, seen) for item in value.co_consts]]
    if isinstance(value, frozenset | set):
        return sorted(map(repr, value))
    if not inspect.isfunction(value):
        return repr(value) if isinstance(value, _PLAIN) else type(value).__name__
    if id(value) in seen or (seen and value.__module__.partition(".")[0] == "comity"):
        return value.__name__
    seen.add(id(value))
    outer = inspect.getclosurevars(value)
    used = sorted({**outer.globals, **outer.nonlocals}.items())
    parts = [value.__code__, value.__defaults__, value.__kwdefaults__, *(item for _, item in used)]
    return [_described(part, seen) for part in parts]
