"""Read a text file, however it was saved."""

import codecs
from pathlib import Path

from comity.core.errors import ComityError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, limit_mb: int | None = None) -> str:
    """A file's text with `\\n` line ends, from UTF-8, UTF-16 or Windows-1252."""
    try:
        if limit_mb and path.stat().st_size > limit_mb * 10**6:
            raise ComityError(f"{path} is over the limit of {limit_mb} MB for a file of this kind.")
        data = path.read_bytes()
    except FileNotFoundError:
        raise ComityError(f"{path}: there is no such file.") from None
    except (OSError, ValueError) as error:
        cause = "it is a folder" if path.is_dir() else getattr(error, "strerror", error)
        raise ComityError(f"{path} cannot be read: {cause}.") from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ComityError(f"{path} is a spreadsheet, document or archive. Save it as plain text or CSV.")
    text = _decode(data)
    if "\0" in text:
        raise ComityError(f"{path} is not a text file.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace")
    head = data[:200]
    if head.count(0) * 3 > len(head):
        return data.decode("utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be", "replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")
