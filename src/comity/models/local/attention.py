"""Attention for a packed batch, over a pool of keys and values that rows share.

All new tokens of a step lie in one sequence, with no padding. transformers' own blocks run on it, and
call `attend`, which writes the new keys and values to their slots and reads each row's context back.
Rows that begin with the same tokens attend to one copy of that prefix.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

NAME = "comity_packed"
# Rows share a copy of their prefix when they agree on this many tokens.
_SHARED_FROM = 32
# Bounds on one bucket: its attention scores, and the keys that it copies out of the pool.
_MOST_SCORES = {"cpu": 2**17}
_MOST_KEYS = {"cpu": 2**11}
_MOST_ON_A_GPU = 2**21


@dataclass(frozen=True)
class Span:
    """A row's new tokens in this step.

    `slots` and `positions` cover its whole context. `visible[i, j]` says whether new token `i` attends to
    token `j` of the context, and `first` is where the new tokens start in the packed sequence.
    """

    slots: NDArray[np.int64]
    positions: NDArray[np.int64]
    new: NDArray[np.int64]
    visible: NDArray[np.bool_]
    first: int


class Pool:
    """Keys and values for every slot, allocated for each layer on that layer's device."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.layers: dict[int, tuple[Tensor, Tensor]] = {}
        self.windows: set[int | None] = set()

    def of(self, layer: int, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        if layer not in self.layers:
            rows = self.slots * key.shape[1]
            self.layers[layer] = key.new_empty(rows, key.shape[-1]), value.new_empty(rows, value.shape[-1])
        return self.layers[layer]

    @property
    def token_bytes(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers.values()) // self.slots


class _Bucket:
    """Rows that are attended together: a prefix that all share, and the rest of each, padded."""

    def __init__(self, spans: Sequence[Span], shared: int) -> None:
        self.rows, self.shared = len(spans), shared
        self.queries = max(len(span.new) for span in spans)
        self.own = max(len(span.slots) for span in spans) - shared
        # Padding points at real tokens, so that it is finite, and is then masked or dropped.
        own = np.full((self.rows, self.own), spans[0].slots[0])
        query = np.full((self.rows, self.queries), spans[0].first)
        real = np.zeros((self.rows, self.queries), dtype=bool)
        self._visible = np.zeros((self.rows, self.queries, shared + self.own), dtype=bool)
        for index, span in enumerate(spans):
            count, length = span.visible.shape
            own[index, : length - shared] = span.slots[shared:]
            query[index, :count] = np.arange(span.first, span.first + count)
            real[index, :count] = True
            self._visible[index, :count, :length] = span.visible
            self._visible[index, count:, 0] = True
        self._spans = spans
        self._slots = spans[0].slots[:shared], own.ravel()
        self._query, self._real = query.ravel(), np.flatnonzero(real)
        self._made: dict[object, tuple[Tensor, ...]] = {}

    def tensors(self, like: Tensor, heads: int, window: int | None) -> tuple[Tensor, ...]:
        """Indices and the mask, made once for all the layers that are alike."""
        kind = (like.device, heads, window)
        if kind not in self._made:
            visible = self._visible.copy()
            for index, span in enumerate(self._spans if window else ()):
                near = span.positions[span.new, None] - span.positions < (window or 0)
                visible[index, : near.shape[0], : near.shape[1]] &= near
            mask = np.where(visible, np.float32(0), np.float32("-inf"))[:, :, None, :]
            shared, own = ((slots * heads + np.arange(heads)[:, None]).ravel() for slots in self._slots)
            arrays = (shared, own, self._query, self._real, self._query[self._real], mask)
            self._made[kind] = tuple(torch.from_numpy(array).to(like.device) for array in arrays)
        return self._made[kind]


class Plan:
    """Where one step's tokens go in the pool, and what each attends to."""

    def __init__(self, pool: Pool, spans: Sequence[Span], device: torch.device) -> None:
        self.pool = pool
        self.written = torch.from_numpy(np.concatenate([span.slots[span.new] for span in spans]))
        self.buckets = list(_buckets(spans, device.type))


def _buckets(spans: Sequence[Span], device: str) -> Iterator[_Bucket]:
    families: dict[tuple[int, int], list[Span]] = defaultdict(list)
    for span in spans:
        # A slot holds one token after one prefix under one steering, so it stands for all three.
        shares = len(span.slots) > _SHARED_FROM and span.positions[_SHARED_FROM] == _SHARED_FROM
        size = (len(span.new) - 1).bit_length()
        families[int(span.slots[_SHARED_FROM]) if shares else -1, size].append(span)
    for (slot, size), family in list(families.items()):
        if slot >= 0 and len(family) == 1:
            families[-1, size] += families.pop((slot, size))
    most_scores, most_keys = (most.get(device, _MOST_ON_A_GPU) for most in (_MOST_SCORES, _MOST_KEYS))
    for (slot, size), family in families.items():
        shared = _common_prefix(family) if slot >= 0 else 0
        family.sort(key=lambda span: -len(span.slots))
        while family:
            length = len(family[0].slots)
            count = max(1, min(most_scores // (length << size), most_keys // (length - shared)))
            yield _Bucket(family[:count], shared)
            del family[:count]


def _common_prefix(spans: Sequence[Span]) -> int:
    length = min(len(span.slots) for span in spans) - 1
    differs = (np.stack([span.slots[:length] for span in spans]) != spans[0].slots[:length]).any(0)
    return int(differs.argmax()) if differs.any() else length


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    comity_plan: Plan,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """An attention function for transformers. Tensors come as `[1, heads, tokens, width]`."""
    heads, tokens, width = key.shape[1:]
    keys, values = comity_plan.pool.of(module.layer_idx, key, value)
    comity_plan.pool.windows.add(sliding_window)
    written = comity_plan.written.to(key.device)
    keys.view(-1, heads, width).index_copy_(0, written, key[0].transpose(0, 1))
    values.view(-1, heads, value.shape[-1]).index_copy_(0, written, value[0].transpose(0, 1))
    # Query heads are folded onto their key-value head, so that keys and values are never repeated.
    query = (query[0] * (scaling or width**-0.5)).reshape(heads, -1, tokens, width).transpose(1, 2).contiguous()
    fold = query.shape[2]
    output = value.new_empty(tokens, heads, fold, value.shape[-1])
    for bucket in comity_plan.buckets:
        shared, own, asking, real, target, mask = bucket.tensors(key, heads, sliding_window)
        rows, each = bucket.rows, bucket.queries * fold
        asked = query.index_select(1, asking).view(heads, rows, each, width)
        scores = asked @ keys.index_select(0, own).view(heads, rows, bucket.own, width).mT
        if bucket.shared:
            common = asked.flatten(1, 2) @ keys.index_select(0, shared).view(heads, -1, width).mT
            scores = torch.cat([common.view(heads, rows, each, -1), scores], -1)
        scores = scores.float()
        if softcap:
            scores = torch.tanh(scores / softcap) * softcap
        scores.view(heads, rows, bucket.queries, fold, -1).add_(mask)
        weights = scores.softmax(-1).to(value.dtype)
        mixed = weights[..., bucket.shared :] @ values.index_select(0, own).view(heads, rows, bucket.own, -1)
        if bucket.shared:
            common = values.index_select(0, shared).view(heads, bucket.shared, -1)
            mixed.flatten(1, 2).baddbmm_(weights.flatten(1, 2)[..., : bucket.shared], common)
        mixed = mixed.view(heads, rows * bucket.queries, fold, -1).transpose(0, 1)
        output.index_copy_(0, target, mixed.index_select(0, real))
    return output.view(1, tokens, heads * fold, -1), None


def register() -> None:
    from transformers import AttentionInterface, AttentionMaskInterface

    AttentionInterface.register(NAME, attend)
    AttentionMaskInterface.register(NAME, lambda *_, **__: None)
