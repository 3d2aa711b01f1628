"""Load what `file.py:name` names, or take what was passed in, with a key that changes whenever it does."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from comity.core.errors import ComityError, suggest
from comity.core.keys import digest
from comity.files.code.fingerprint import Fingerprint, name_of
from comity.files.code.imports import LocalModule, imports_in, is_local, local_modules
from comity.files.code.reloading import known_names, refresh
from comity.files.text import read_text


@dataclass(frozen=True)
class UserCode:
    """`key` changes whenever the code does. `files` are those in which an exception is the user's."""

    function: Callable[..., Any]
    key: str
    files: frozenset[str] = frozenset()
    modules: tuple[LocalModule, ...] = ()
    # For what was passed in: how its key is taken.
    rekey: Callable[[], str] | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return name_of(self.function)

    def note_played(self) -> None:
        """What a run has itself changed in it, such as a log or a client's connections, is no edit of the user's."""
        with suppress(ComityError):
            if self.rekey:
                _KEYS_BEFORE_PLAY.setdefault(self.rekey(), self.key)


@dataclass
class _File:
    """A file as it was last loaded. `computed` names the modules that it imported by names made at run time."""

    module: ModuleType | None = None
    text: str = ""
    modules: dict[str, LocalModule] = field(default_factory=dict)
    computed: set[str] = field(default_factory=set)


_FILES: dict[Path, _File] = {}
_KEYS_BEFORE_PLAY: dict[str, str] = {}


def passed_in(function: Callable[..., Any], *, agent: bool = False) -> UserCode:
    """A script holds more than its game, so only the function and what it refers to go in the key."""
    taken = Fingerprint(function, released=not agent)
    refresh(taken.modules, ())
    key = _KEYS_BEFORE_PLAY.setdefault(taken.key, taken.key)
    files = frozenset(taken.files).union(str(module.path) for module in taken.modules.values())
    modules = tuple(taken.modules.values())
    return UserCode(function, key, files, modules, lambda: Fingerprint(function, released=not agent).key)


def from_file(setting: str, folder: Path, fits: Callable[[Any], bool] = inspect.isfunction) -> UserCode:
    name, _, attribute = setting.rpartition(":")
    if not name.lower().endswith(".py"):
        raise ComityError(f'name your code as "file.py:function", not "{setting}".')
    path = folder / Path(name).expanduser()
    file = _loaded(path, folder)
    functions = dict(inspect.getmembers(file.module, fits))
    if attribute not in functions:
        raise ComityError(f'{path.name} has no function called "{attribute}". {suggest(attribute, functions)}')
    texts = {name: module.text for name, module in file.modules.items()}
    key = digest(file.text, attribute, *([texts] if texts else []))
    return UserCode(functions[attribute], key, _paths(path, file.modules), tuple(file.modules.values()))


def with_its_modules(path: Path) -> tuple[Path, dict[Path, bytes]] | None:
    """If this loaded file imports local modules: its place and all their contents, laid out to run anywhere."""
    file = _FILES.get(path.resolve())
    if not file or not file.modules:
        return None
    package = _package(path)
    place = Path(*(package if ".".join(package) in file.modules else ()), path.name)
    contents = {module.place: module.source for module in file.modules.values()}
    return place, contents | {place: file.text.encode()}


def _loaded(path: Path, folder: Path) -> _File:
    text, package = read_text(path, limit_mb=10), _package(path)
    file = _FILES.setdefault(path.resolve(), _File())
    if file.text != text:
        file.computed.clear()

    def look() -> tuple[dict[str, LocalModule], bool]:
        importlib.invalidate_caches()
        imports = [*imports_in(text, ".".join(package)), *((name, False) for name in file.computed)]
        found = local_modules(imports)
        # A name that is made at run time may be any of those that other code has loaded.
        computes = any("import_module" in one for one in (text, *(module.text for module in found.values())))
        others = local_modules((name, False) for name in known_names()) if computes else {}
        return found, refresh(others | found, [name for name, _ in imports])

    with _on_path([path.parent, *([path.resolve().parents[len(package)]] if package else [])], last=folder):
        modules, dropped = look()
        if dropped or not file.module or (file.text, file.modules) != (text, modules):
            file.module = None
            # It may extend the path as it runs, and only then show that it was handed an older module.
            for _ in range(2):
                before = set(sys.modules)
                module = _executed(path, text, ".".join(package), modules)
                new = sys.modules.keys() - before - {module.__name__}
                file.computed |= {name for name in new - modules.keys() if _lies_in(name, folder, path.parent)}
                modules, dropped = look()
                if not dropped:
                    break
            file.module, file.text, file.modules = module, text, modules
    return file


def _executed(path: Path, text: str, package: str, modules: dict[str, LocalModule]) -> ModuleType:
    module = ModuleType(f"comity_user_{digest(str(path), text)}")
    module.__file__, module.__package__ = str(path), package
    sys.modules[module.__name__] = module
    try:
        exec(compile(text, str(path), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[module.__name__]
        raise ComityError(blame(error, _paths(path, modules)) or f"{path}: {error}") from error
    return module


def _package(path: Path) -> list[str]:
    """The packages that a file lies in, outermost first."""
    inside = takewhile(lambda one: one.name.isidentifier() and (one / "__init__.py").is_file(), path.resolve().parents)
    return [folder.name for folder in inside][::-1]


def _paths(path: Path, modules: dict[str, LocalModule]) -> frozenset[str]:
    return frozenset(map(str, [path, *(module.path for module in modules.values())]))


def _lies_in(name: str, *folders: Path) -> bool:
    file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
    return isinstance(file, str) and any(map(Path(file).is_relative_to, folders)) and is_local(file)


@contextmanager
def _on_path(first: list[Path], last: Path) -> Iterator[None]:
    added = [] if str(last) in sys.path else [last]
    sys.path[:] = [*map(str, first), *sys.path, *map(str, added)]
    try:
        yield
    finally:
        for folder in (*first, *added):
            with suppress(ValueError):
                sys.path.remove(str(folder))


def blame(error: BaseException, files: Collection[str]) -> str | None:
    """The error at the last line of these files that it passed through, if it passed through any."""
    if isinstance(error, SyntaxError) and error.filename in files:
        return f"{error.filename}, line {error.lineno}: SyntaxError: {error.msg}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    if not frames:
        return None
    return f"{frames[-1].filename}, line {frames[-1].lineno}: {type(error).__name__}: {error}"
