"""Load what `file.py:name` names, or take what was passed in, with a key that changes whenever it does."""

import inspect
import sys
import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from comity.core.errors import ComityError, suggest
from comity.core.keys import digest
from comity.files.code.fingerprint import fingerprint
from comity.files.text import read_text


@dataclass(frozen=True)
class UserCode:
    """`key` changes whenever the code does. `files` are those in which an exception is the user's."""

    function: Callable[..., Any]
    key: str
    files: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return name_of(self.function)


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def from_file(setting: str, folder: Path, fits: Callable[[Any], bool] = inspect.isfunction) -> UserCode:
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
    functions = dict(inspect.getmembers(sys.modules[module.__name__], fits))
    if attribute not in functions:
        raise ComityError(f'{path.name} has no function called "{attribute}". {suggest(attribute, functions)}')
    return UserCode(functions[attribute], digest(text, attribute), frozenset([str(path)]))


def passed_in(function: Callable[..., Any]) -> UserCode:
    """A script holds more than its game, so only the function and what it refers to go in the key."""
    return UserCode(function, *fingerprint(function))


def blame(error: BaseException, files: Collection[str]) -> str | None:
    """The error at the last line of these files that it passed through, if it passed through any."""
    if isinstance(error, SyntaxError) and error.filename in files:
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    if not frames:
        return None
    return f"{frames[-1].filename}, line {frames[-1].lineno}: {type(error).__name__}: {error}"
