"""Text from outside, made fit to store."""


def storable(text: object) -> str:
    """JSON can carry half of a surrogate pair, which no file can. `None` is the empty text."""
    return "" if text is None else str(text).encode(errors="replace").decode()
