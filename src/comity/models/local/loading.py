"""Keep a load apart from all else that torch does in this process.

While transformers builds a model it changes torch's default dtype and replaces some of its functions, for every
thread. That would spoil a second load, and the arithmetic of a model that is already running.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_door = threading.RLock()
_change = threading.Condition()
_running: list[int] = []


@contextmanager
def while_loading() -> Iterator[None]:
    """Wait for other loads and for the steps in progress, and hold back new ones."""
    with _door:
        with _change:
            _change.wait_for(lambda: not _running)
        yield


@contextmanager
def between_loads() -> Iterator[None]:
    """For a model's step. Any number of these may run at once."""
    with _door, _change:
        _running.append(threading.get_ident())
    try:
        yield
    finally:
        with _change:
            _running.remove(threading.get_ident())
            _change.notify_all()
