"""Lay out one step's attention: which new tokens attend to which slots, in batches of like shape.

Rows that begin with the same tokens attend to one copy of that prefix together, and each to the rest of its
context alone. So a token has one piece of attention or two, which `attention.attend` then merges.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from comity.models.local.kv_cache import KVCache

Indices = NDArray[np.int64]

# Rows share a copy of their prefix when they agree on this many tokens.
_SHARED_FROM = 32
# Bounds on one bucket: its attention scores for each head, and the slots that it copies out of the pool.
_MOST_SCORES = {"cpu": 2**17}
_MOST_SLOTS = {"cpu": 2**11}
_MOST_ON_A_GPU = 2**21
# Finite, so that a piece which a window hides whole gets no weight, in place of giving NaN.
_HIDDEN = np.float32(-1e30)


class Piece(NamedTuple):
    """Some new `tokens`, by their places in the packed sequence, and the `slots` of a context.

    `visible[i, j]` says whether token `i` attends to slot `j`. Each of the two has its positions in its text.
    """

    tokens: Indices
    token_positions: Indices
    slots: Indices
    slot_positions: Indices
    visible: NDArray[np.bool_]

    def within(self, part: slice) -> "Piece":
        return self._replace(
            slots=self.slots[part], slot_positions=self.slot_positions[part], visible=self.visible[:, part]
        )


class Bucket(NamedTuple):
    """Pieces padded to one shape. `mask` is `[pieces, 1, tokens * fold, slots]`, and is added to the scores."""

    tokens: Tensor
    slots: Tensor
    mask: Tensor


class Layout(NamedTuple):
    """With the buckets' results end to end, each token's `own` one, and the `shared` one of those `sharing`."""

    buckets: list[Bucket]
    own: Tensor
    sharing: Tensor
    shared: Tensor


class Plan:
    """`rows` has one piece for each row, with its whole context. `written` has the new tokens' own slots."""

    def __init__(self, pool: KVCache, rows: Sequence[Piece], written: Sequence[int], device: torch.device) -> None:
        self.pool = pool
        self.written = torch.tensor(written)
        self._own, self._shared = (list(_batches(pieces, device.type)) for pieces in _split(rows))
        self._layouts: dict[object, Layout] = {}

    def layout(self, device: torch.device, fold: int, window: int | None) -> Layout:
        """Made once for all the layers that are alike. `fold` query heads use each key-value head."""
        if (kind := (device, fold, window)) not in self._layouts:
            buckets, start = [], 0
            places = np.full((2, len(self.written)), -1)
            for found, batches in zip(places, (self._own, self._shared), strict=True):
                for batch in batches:
                    tokens, slots, mask = _padded(batch, window)
                    for piece in batch:
                        found[piece.tokens] = start + np.arange(len(piece.tokens))
                        start += tokens.shape[1]
                    buckets.append(Bucket(*_on(device, tokens.ravel(), slots.ravel(), mask.repeat(fold, 1)[:, None])))
            sharing = np.flatnonzero(places[1] >= 0)
            self._layouts[kind] = Layout(buckets, *_on(device, places[0], sharing, places[1, sharing]))
        return self._layouts[kind]


def _split(rows: Sequence[Piece]) -> tuple[list[Piece], list[Piece]]:
    """What each row attends to alone, and the prefixes that several attend to together."""
    families: dict[int, list[Piece]] = defaultdict(list)
    own, shared = [], []
    for row in rows:
        if len(row.slots) > _SHARED_FROM and row.slot_positions[_SHARED_FROM] == _SHARED_FROM:
            # A slot holds one token after one prefix under one steering, so it stands for all three.
            families[row.slots[_SHARED_FROM]].append(row)
        else:
            own.append(row)
    for family in families.values():
        length = _common_prefix(family) if len(family) > 1 else 0
        own += [row.within(slice(length, None)) for row in family]
        if length:
            tokens, positions, slots, slot_positions, visible = zip(
                *(row.within(slice(length)) for row in family), strict=True
            )
            joined = np.concatenate
            shared.append(Piece(joined(tokens), joined(positions), slots[0], slot_positions[0], joined(visible)))
    return own, shared


def _common_prefix(rows: Sequence[Piece]) -> int:
    length = min(len(row.slots) for row in rows) - 1
    differs = (np.stack([row.slots[:length] for row in rows]) != rows[0].slots[:length]).any(0)
    return int(differs.argmax()) if differs.any() else length


def _batches(pieces: Sequence[Piece], device: str) -> Iterator[list[Piece]]:
    most_scores, most_slots = (most.get(device, _MOST_ON_A_GPU) for most in (_MOST_SCORES, _MOST_SLOTS))
    by_size: dict[int, list[Piece]] = defaultdict(list)
    for piece in sorted(pieces, key=lambda piece: -len(piece.slots)):
        by_size[(len(piece.tokens) - 1).bit_length()].append(piece)
    for size, left in by_size.items():
        while left:
            length = len(left[0].slots)
            count = max(1, min(most_scores // (length << size), most_slots // length))
            yield left[:count]
            del left[:count]


def _padded(pieces: Sequence[Piece], window: int | None) -> tuple[Indices, Indices, NDArray[np.float32]]:
    shape = len(pieces), max(len(piece.tokens) for piece in pieces), max(len(piece.slots) for piece in pieces)
    # Padding points at a real token and a real slot, so that it is finite, and is then masked or dropped.
    tokens, slots = np.full(shape[:2], pieces[0].tokens[0]), np.full(shape[::2], pieces[0].slots[0])
    visible = np.zeros(shape, dtype=bool)
    for index, piece in enumerate(pieces):
        count, length = piece.visible.shape
        tokens[index, :count], slots[index, :length] = piece.tokens, piece.slots
        near = piece.token_positions[:, None] - piece.slot_positions < window if window else True
        visible[index, :count, :length] = piece.visible & near
    return tokens, slots, np.where(visible, np.float32(0), _HIDDEN)


def _on(device: torch.device, *arrays: NDArray[np.generic]) -> list[Tensor]:
    return [torch.from_numpy(array).to(device) for array in arrays]
