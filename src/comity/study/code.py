"""A user's own Python: a game or a rule, named as `file.py:function` or passed in."""

import inspect
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from comity.core.errors import ComityError, suggest
from comity.core.keys import digest
from comity.files.text import read_text
from comity.games.game import accepts

_PLAIN = (str, int, float, bool, tuple, list, dict, type(None))


@dataclass(frozen=True)
class UserCode:
    """`key` changes whenever the code does."""

    function: Callable[..., Any]
    key: str

    @property
    def name(self) -> str:
        return str(self.function.__name__)


def names_code(setting: object) -> bool:
    return callable(setting) or ".py" in str(setting).lower()


def load_code(setting: str | Callable[..., Any], folder: Path, *, game: bool) -> UserCode:
    code = _passed_in(setting) if callable(setting) else _from_file(setting, folder)
    shape = "async def play(a, b, match)` or `async def play(seats, match)" if game else "def rule(turn)"
    fits = any(accepts(code.function, count) for count in ((2, 3) if game else (1,)))
    if not fits or inspect.iscoroutinefunction(code.function) != game:
        raise ComityError(f'"{code.name}" should have the form `{shape}`.')
    return code


def _from_file(setting: str, folder: Path) -> UserCode:
    name, _, attribute = setting.rpartition(":")
    if not name.lower().endswith(".py"):
        raise ComityError(f'name your code as "file.py:function", not "{setting}".')
    path = folder / Path(name).expanduser()
    text = read_text(path, limit_mb=10)
    module = ModuleType(f"comity_user_{digest(str(path), text)}")
    module.__file__ = str(path)
    if module.__name__ not in sys.modules:
        sys.modules[module.__name__] = module
        sys.path.insert(0, str(path.parent))
        try:
            exec(compile(text, str(path), "exec"), vars(module))
        except Exception as error:
            del sys.modules[module.__name__]
            raise ComityError(blame(error, {str(path)}) or f"{path}: {error}") from error
        finally:
            sys.path.remove(str(path.parent))
    functions = dict(inspect.getmembers(sys.modules[module.__name__], inspect.isfunction))
    if attribute not in functions:
        raise ComityError(f'{path.name} has no function called "{attribute}". {suggest(attribute, functions)}')
    return UserCode(functions[attribute], digest(text, attribute))


def _passed_in(function: Callable[..., Any]) -> UserCode:
    """A script holds more than its game, so only the function and what it refers to go in the key."""
    if not inspect.isfunction(function):
        raise ComityError(f"{function!r} should be a plain function.")
    return UserCode(function, digest(_described(function, set())))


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


def blame(error: BaseException, files: set[str]) -> str | None:
    """The error at the last line of these files that it passed through, if it passed through any."""
    if isinstance(error, SyntaxError) and error.filename in files:
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    if not frames:
        return None
    return f"{frames[-1].filename}, line {frames[-1].lineno}: {type(error).__name__}: {error}"
