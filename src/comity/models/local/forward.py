"""One step's way through the model, in which the blocks below the steering see each token only once."""

from array import array
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from comity.models.local.kv_cache import KVCache
from comity.models.local.network import Network, Places
from comity.models.local.plan import Method, Plan
from comity.models.local.row_tokens import RowTokens
from comity.models.local.schedule import Reading
from comity.models.local.transfer import Upload


class Pass:
    """The first `common` blocks compute the same under every steering."""

    def __init__(
        self, readings: Sequence[Reading], network: Network, cache: KVCache, method: Method, common: int, upload: Upload
    ) -> None:
        self._network, self._cache, self._common = network, cache, common
        packed = partial(_Sequence, cache=cache, method=method, upload=upload, device=network.device)
        self._own = packed([(path, path.slots, new) for path, new, _ in readings])
        unseen = [(path, path.common_slots, new) for path, _, new in readings if new]
        self._unseen = packed(unseen) if unseen else None
        self._steerings = list(dict.fromkeys(path.row.steering for path, _, _ in readings))
        numbers = {steering: number for number, steering in enumerate(self._steerings)}
        self._owners = upload.add([[n for path, new, _ in readings for n in [numbers[path.row.steering]] * len(new)]])
        first = self._unseen.count if self._unseen else 0
        self.block_tokens = first * common + self._own.count * (len(network.blocks) - common)
        # Where some tokens have been through the common blocks under another steering, those blocks run apart.
        self._apart = common > 0 and first < self._own.count
        if self._apart:
            self._common_slots = upload.add([path.common_slots[index] for path, new, _ in readings for index in new])

    def run(self) -> list[Tensor]:
        """Put the new tokens in the cache, and return each block's output at those that are watched."""
        network, common, own, unseen = self._network, self._common, self._own, self._unseen
        depth, owners = len(network.blocks), self._owners(network.device)
        plans = [unseen.plan if unseen and layer < common else own.plan for layer in range(depth)]
        given, below, start = None, list[Tensor](), common if self._apart else 0
        if self._apart:
            if unseen:
                with network.steered([], owners, unseen.watched()) as below:
                    _, output = network.decode(range(common), None, common - 1, **unseen.inputs(plans))
                unseen.keep("common", output)
            table = self._cache.tables["common"]
            given = table.index_select(0, self._common_slots(table.device))
        with network.steered(self._steerings, owners, own.watched()) as seen:
            final, output = network.decode(range(start, depth), given, common - 1, **own.inputs(plans))
        if unseen and not self._apart:
            unseen.keep("common", output)
        # With the last block's output for every cached token, a repeated request costs only the head.
        own.keep("final", final)
        return [*below[: start - 1], *seen[start - 1 :]] if start else seen


class _Sequence:
    """New tokens, packed. Each row comes with its slots, and with the indices of its new tokens."""

    def __init__(
        self,
        rows: Sequence[tuple[RowTokens, "array[int]", list[int]]],
        cache: KVCache,
        method: Method,
        upload: Upload,
        device: torch.device,
    ) -> None:
        contexts, tokens, positions, written, watched = [], list[int](), list[int](), list[int](), []
        for path, slots, new in rows:
            contexts.append(path.context(slots, new, len(tokens)))
            tokens += [path.tokens[index] for index in new]
            positions += [path.nodes[index].position for index in new]
            written += [slots[index] for index in new]
            if path.row.watch and not path.unread:
                watched.append(len(tokens) - 1)
        self.count, self._device = len(tokens), device
        self.plan = Plan(cache, method, contexts, written, upload, device)
        self._tokens, self._positions = upload.add([tokens]), upload.add([positions])
        self._watched = upload.add(watched) if watched else None

    def inputs(self, plans: list[Plan]) -> dict[str, Any]:
        tokens, positions = self._tokens(self._device), self._positions(self._device)
        return {"input_ids": tokens, "position_ids": positions, "comity_plans": plans}

    def watched(self) -> Places | None:
        return (0, self._watched(self._device)) if self._watched else None

    def keep(self, name: str, hidden: Tensor) -> None:
        self.plan.cache.write(name, self.plan.written(hidden.device), hidden)
