"""Which of a step's new tokens attend to which slots, as spans that need no mask.

Rows that begin alike attend to one copy of what they share, and each to the rest of its context alone. So a token has
an entry in each of several spans, whose results are then merged.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int32]

# Merging a span costs about as much as attending to this many slots.
_LEAST_SHARED = 24


class Context(NamedTuple):
    """One row in a step. Tokens are given by their places in the packed sequence.

    `tokens` are the last of the `trunk`. Each of the `branches` is a token that hangs from the trunk's end, and the
    slots that lead from there to it.
    """

    trunk: Indices
    tokens: list[int]
    branches: list[tuple[int, list[int]]]


class Span(NamedTuple):
    """Every token attends to every slot. If `causal`, the tokens are the last slots, and see none after their own."""

    tokens: list[int]
    slots: Indices
    causal: bool = False


def spans_of(contexts: Sequence[Context], window: int | None) -> list[Span]:
    spans, sharing = [], []
    for trunk, tokens, branches in contexts:
        if window and len(trunk) + max((len(way) for _, way in branches), default=0) > window:
            if tokens:
                spans.append(Span(tokens, trunk[-(window + len(tokens) - 1) :], causal=len(tokens) > 1))
            spans += [Span([token], np.append(trunk, np.array(way, np.int32))[-window:]) for token, way in branches]
            continue
        if len(tokens) > 1:
            spans.append(Span(tokens, trunk, causal=True))
        if seeing_all := tokens * (len(tokens) == 1) + [token for token, _ in branches]:
            sharing.append(Span(seeing_all, trunk))
        spans += [Span([token], np.array(way, np.int32)) for token, way in branches]
    return [*spans, *_shared(sharing)]


def _shared(spans: list[Span]) -> Iterator[Span]:
    """A slot stands for its token and all before it, so spans that are sorted by their slots lie as a tree does."""
    spans = sorted(spans, key=lambda span: span.slots.tobytes())
    common = [_common_length(one.slots, other.slots) for one, other in pairwise(spans)]
    families = [(0, len(spans), 0)] if spans else []
    while families:
        first, last, done = families.pop()
        slots, alone = spans[first].slots, last - first == 1
        length = len(slots) if alone else min(common[first : last - 1])
        if length - done >= (1 if alone else _LEAST_SHARED):
            yield Span([token for span in spans[first:last] for token in span.tokens], slots[done:length])
            done = length
        if not alone:
            cuts = [cut for cut in range(first + 1, last) if common[cut - 1] == length]
            families += [(start, end, done) for start, end in pairwise([first, *cuts, last])]


def _common_length(one: Indices, other: Indices) -> int:
    length = min(len(one), len(other))
    differs = one[:length] != other[:length]
    return int(first) if differs[first := differs.argmax()] else length


class Joined(NamedTuple):
    """Spans end to end. An entry's token attends to the slots of its span from `first` to before `last`."""

    entry_starts: Indices
    slot_starts: Indices
    tokens: Indices
    first: Indices
    last: Indices
    slots: Indices


def joined(spans: Sequence[Span], window: int | None) -> Joined:
    counts, lengths, causal = np.array([(len(span.tokens), len(span.slots), span.causal) for span in spans]).T
    entry_starts, slot_starts = (np.append(0, sizes.cumsum()) for sizes in (counts, lengths))
    after = entry_starts[1:].repeat(counts) - 1 - np.arange(entry_starts[-1])
    last = lengths.repeat(counts) - after * causal.repeat(counts)
    first = np.maximum(0, last - window) if window else np.zeros_like(last)
    tokens, slots = [token for span in spans for token in span.tokens], np.concatenate([span.slots for span in spans])
    return Joined(*(np.asarray(part, np.int32) for part in (entry_starts, slot_starts, tokens, first, last, slots)))


def places_of(tokens: Indices) -> Indices:
    """For each token, where it stands among the entries, filled up with -1. An entry of -1 is padding."""
    order = np.argsort(tokens, kind="stable")[np.count_nonzero(tokens < 0) :]
    counts = np.bincount(tokens[order])
    places = np.full((len(counts), counts.max()), -1, np.int32)
    places[np.arange(counts.max()) < counts[:, None]] = order
    return places
