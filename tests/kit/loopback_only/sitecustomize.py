"""With this folder on PYTHONPATH, every Python process notes and stops a lookup or a connection beyond loopback."""

import os
import socket
import sys

_HERE = (None, "", "localhost", "127.0.0.1", "::1", "0.0.0.0", "::", socket.gethostname())


def _note(line):
    with open(os.environ["LOOPBACK_LOG"], "a") as log:  # noqa: PTH123
        print(line, file=log)


def _guard(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in _HERE:
        _note(f"stopped {host}")
        raise ConnectionRefusedError(f"{host} is beyond loopback")


_note(f"guarding {' '.join(sys.orig_argv[:3])}")
sys.addaudithook(_guard)
