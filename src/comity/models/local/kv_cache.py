"""The memory of the prefix cache: every layer's keys and values, one slot for each token."""

import math
import mmap
import sys
from contextlib import suppress

import torch
from torch import Tensor


class KVCache:
    """Each layer's table is `[slots, heads, key + value]`, and is made on that layer's device when first written."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.layers: dict[int, Tensor] = {}
        self.windows: set[int | None] = set()
        self._scratch: dict[torch.device, Tensor] = {}

    @property
    def token_bytes(self) -> int:
        return sum(table.nbytes for table in self.layers.values()) // self.slots

    def write(self, layer: int, slots: Tensor, entries: Tensor) -> None:
        if layer not in self.layers:
            self.layers[layer] = _allocate((self.slots, *entries.shape[1:]), entries)
        self.layers[layer].index_copy_(0, slots.to(entries.device), entries)

    def read(self, layer: int, slots: Tensor) -> Tensor:
        """A copy that lasts until the next read. One buffer serves all, so it stays in the processor's cache."""
        table = self.layers[layer]
        size = len(slots) * table.stride(0)
        if table.device not in self._scratch or len(self._scratch[table.device]) < size:
            self._scratch[table.device] = table.new_empty(size)
        return torch.index_select(table, 0, slots, out=self._scratch[table.device][:size].view(-1, *table.shape[1:]))


def _allocate(shape: tuple[int, ...], like: Tensor) -> Tensor:
    if sys.platform == "linux" and like.device.type == "cpu":
        # Slots are read in no order, which goes half as fast again on huge pages.
        with suppress(OSError):
            memory = mmap.mmap(-1, math.prod(shape) * like.dtype.itemsize, flags=mmap.MAP_PRIVATE)
            memory.madvise(mmap.MADV_HUGEPAGE)
            return torch.frombuffer(memory, dtype=like.dtype).view(shape)
    return like.new_empty(shape)
