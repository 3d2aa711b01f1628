"""The key of a function, class or object that was passed in: its code, and all that it holds."""

import dis
import hashlib
import inspect
import os
import random
import re
import sys
import threading
import warnings
from asyncio import AbstractEventLoop
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import CodeType, GeneratorType, MethodType, ModuleType
from typing import Any

from comity.core.errors import ComityError
from comity.core.keys import digest
from comity.files.code.imports import is_local, local_modules

_MOST_OBJECTS = 200_000
_SCALARS = (str, int, float, type(None))
# These differ in every process, and say nothing of how the code plays.
_FLEETING = (random.Random, threading.Thread, threading.local, AbstractEventLoop, type(os.environ))
_CREDENTIALS = re.compile(r"(?i)api_?key|secret|password|(?:auth|access)_?token")


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


class Fingerprint:
    """`files` are the user's that it has code from, and `modules` the local ones that it imports as it runs.

    With `released`, a function that holds only plain values has the key that the first release gave it.
    """

    def __init__(self, function: Callable[..., Any], *, released: bool) -> None:
        self.files: set[str] = set()
        self._name = name_of(function)
        self._imports: set[str] = set()
        self._functions: set[int] = set()
        # Each object is held, so that its id is not given to another.
        self._objects: dict[int, tuple[object, str]] = {}
        try:
            described = self._as_released(function) if released else self._value(function)
        except RecursionError:
            raise self._refusal("objects that nest too deeply") from None
        self.modules = local_modules((name, True) for name in self._imports)
        texts = {name: module.text for name, module in self.modules.items()}
        self.key = digest(described, *([texts] if texts else []))

    def _as_released(self, value: Any, *, matters: bool = True) -> Any:
        """The released form where it is enough to tell one value from another, or where that does not matter."""
        if isinstance(value, frozenset | set) and all(map(_is_plain, value)):
            return sorted(map(repr, value))
        if _is_plain(value):
            return repr(value)
        if not inspect.isfunction(value):
            installed = isinstance(value, type | ModuleType) and not _is_users(value)
            library = inspect.isbuiltin(value) or isinstance(getattr(value, "__self__", None), random.Random)
            known = installed or (library and isinstance(value.__self__, ModuleType | random.Random))
            return self._value(value) if matters and not known else type(value).__name__
        if id(value) in self._functions or (self._functions and str(value.__module__).partition(".")[0] == "comity"):
            return value.__name__
        self._functions.add(id(value))
        own, (outer, cells) = self._note(value), _referred_to(value)
        used = sorted({**outer, **cells}.items())
        # `inspect` takes the name of an attribute for that of a global, and misses the globals of a comprehension.
        loaded = _globals(value) if own else {}
        missed = {name: item for name, item in loaded.items() if name not in outer}
        unseen = [item for item in missed.values() if not _is_plain(item) and _may_change(item)]
        return [
            _code(value.__code__),
            *(self._as_released(part, matters=own) for part in (value.__defaults__, value.__kwdefaults__)),
            *(self._as_released(item, matters=name in loaded or name in cells) for name, item in used),
            *map(self._value, unseen),
        ]

    def _value(self, value: Any) -> str:
        if isinstance(value, _SCALARS):
            return repr(value)
        if id(value) not in self._objects:
            if len(self._objects) > _MOST_OBJECTS:
                raise self._refusal(f"over {_MOST_OBJECTS:,} objects")
            self._objects[id(value)] = (value, "itself")
            self._objects[id(value)] = (value, digest(type(value).__name__, self._parts(value)))
        return self._objects[id(value)][1]

    def _parts(self, value: Any) -> Any:
        if isinstance(value, bytes | bytearray):
            return hashlib.blake2b(value).hexdigest()
        if isinstance(value, set | frozenset):
            return sorted(map(self._value, value))
        if type(value) in (list, tuple, dict):
            items = (part for pair in value.items() for part in pair) if isinstance(value, dict) else value
            return repr(value) if _is_plain(value) else [self._value(item) for item in list(items)]
        if isinstance(value, type | ModuleType):
            return [value.__name__, self._members(value) if _is_users(value) else None]
        if inspect.isfunction(value):
            cells = _referred_to(value)[1]
            if not self._note(value):
                return [value.__qualname__, self._value(cells)]
            held = (value.__defaults__, value.__kwdefaults__, cells, _globals(value))
            return [_code(value.__code__), self._value(held)]
        if isinstance(value, MethodType):
            return [self._value(value.__func__), self._value(value.__self__)]
        if isinstance(value, staticmethod | classmethod | property):
            return self._value(value.fget if isinstance(value, property) else value.__func__)
        if isinstance(value, GeneratorType) and is_local(value.gi_code.co_filename):
            raise self._refusal("a generator, whose values cannot be seen without using them up")
        return None if isinstance(value, _FLEETING) else self._state(value)

    def _state(self, value: Any) -> Any:
        """What a pickle of it would hold. A lock, a socket or an open file has none, and counts by its kind."""
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            # Its pickle holds an address in memory.
            return [value.shape, hashlib.blake2b(value.detach().cpu().double().contiguous().numpy()).hexdigest()]
        if type(value).__module__.startswith("numpy.random"):
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                reduced = value.__reduce_ex__(4)
        except Exception:
            reduced = (getattr(value, "__dict__", None),)
        parts = [reduced] if isinstance(reduced, str) else reduced
        # What a cache wraps is pickled by its name alone.
        wrapped = getattr(value, "__wrapped__", None) if isinstance(reduced, str) else None
        return [self._value(_kept(part)) for part in (type(value), wrapped, *parts)]

    def _members(self, owner: type | ModuleType) -> str:
        members = {
            name: member
            for name, member in vars(owner).items()
            if not name.startswith("__") or inspect.isfunction(member) or name == "__doc__"
        }
        return self._value((members, getattr(owner, "__bases__", ())))

    def _note(self, function: Callable[..., Any]) -> bool:
        """Whether a function is the user's. If so, its file and its imports are noted."""
        if own := is_local(function.__code__.co_filename):
            self.files.add(function.__code__.co_filename)
            module = ""
            for step in _steps(function.__code__):
                if step.opname == "IMPORT_NAME":
                    self._imports.add(module := step.argval)
                elif step.opname == "IMPORT_FROM":
                    self._imports.add(f"{module}.{step.argval}")
        return own

    def _refusal(self, what: str) -> ComityError:
        return ComityError(
            f'"{self._name}" holds {what}, so an edit of it could not be told from its stored results. '
            'Put it in a file, and name it as "file.py:name".'
        )


def _kept(part: Any) -> Any:
    """A new key to a service is no edit."""
    if type(part) is dict:
        return {name: item for name, item in part.items() if not (isinstance(name, str) and _CREDENTIALS.search(name))}
    return list(part) if isinstance(part, Iterator) else part


def _is_plain(value: Any, within: tuple[int, ...] = ()) -> bool:
    """Whether its `repr` says all of it, and the same in every process."""
    if isinstance(value, _SCALARS) or (within and isinstance(value, bytes)):
        return True
    if within and isinstance(value, set | frozenset):
        return all(isinstance(item, int | float) for item in value)
    if not isinstance(value, tuple | list | dict) or id(value) in within:
        return False
    if inspect.isfunction(getattr(value, "default_factory", None)):
        return False
    items = (*value, *value.values()) if isinstance(value, dict) else value
    return all(_is_plain(item, (*within, id(value))) for item in items)


def _is_users(owner: type | ModuleType) -> bool:
    name = owner.__name__ if isinstance(owner, ModuleType) else str(owner.__module__)
    file = getattr(owner if isinstance(owner, ModuleType) else sys.modules.get(name), "__file__", None)
    return is_local(file) if file else name == "__main__" or (isinstance(owner, type) and name not in sys.modules)


def _may_change(value: Any) -> bool:
    """Whether it is the user's to edit, and not a library's function, class or module."""
    if inspect.isfunction(value):
        return is_local(value.__code__.co_filename)
    return _is_users(value) if isinstance(value, type | ModuleType) else not inspect.isroutine(value)


def _code(value: Any) -> Any:
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, [_code(item) for item in value.co_consts]]
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return repr(value) if isinstance(value, (*_SCALARS, tuple)) else type(value).__name__


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _steps(inner)


def _globals(function: Callable[..., Any]) -> dict[str, Any]:
    names = {step.argval for step in _steps(function.__code__) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}


def _referred_to(function: Callable[..., Any]) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """Its globals and its closure."""
    with suppress(ValueError):
        outer = inspect.getclosurevars(function)
        return outer.globals, outer.nonlocals
    # One of its variables is not yet set.
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            cells[name] = cell.cell_contents
    return _globals(function), cells
