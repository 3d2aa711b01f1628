"""Stable hashes: the keys of trials and calls, and the seeds drawn from them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str)


def digest(*parts: object) -> str:
    """Twenty hex digits that depend on the parts' values alone, on any machine."""
    return hashlib.blake2b(_ENCODER.encode(parts).encode(), digest_size=10).hexdigest()


def if_set(later: Mapping[str, object]) -> list[dict[str, object]]:
    """A key's part for settings added since the first release. Those left at `None` add nothing, so old keys stand."""
    given = {name: value for name, value in later.items() if value is not None}
    return [given] if given else []


def seed_of(*parts: str | int) -> int:
    """A seed of 31 bits, which every service accepts."""
    text = "\x1f".join(map(str, parts)).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=4).digest()) >> 1


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
