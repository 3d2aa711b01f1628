"""The fast engine: reading and generating for many rows in one packed step, over a shared prefix cache."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from comity.models.local import hardware
from comity.models.local.answers import Answers
from comity.models.local.kv_cache import KVCache
from comity.models.local.memory import Limits
from comity.models.local.network import Network, Places
from comity.models.local.plan import Method, Plan
from comity.models.local.row_tokens import RowTokens
from comity.models.local.rows import Row
from comity.models.local.schedule import Reading, Schedule
from comity.models.local.threads import Threads
from comity.models.local.transfer import Upload, download


class PackedEngine:
    """`common_blocks` is how many blocks compute the same under every steering so far, or 0 before there is any.

    `block_tokens` counts the work done: each token once for every block that it went through.
    """

    def __init__(self, network: Network, limits: Limits, method: Method | None = None) -> None:
        self.network = network
        self.limits = limits
        self.method = method or Method()
        self.common_blocks = self.block_tokens = 0
        self._threads = Threads(network.device)
        self._schedule = Schedule(limits)
        # These wait for the next step, since the thread that loads another model may be restarting this engine.
        self._arrived: list[Row] = []
        self._aborted: list[Row] = []
        self.restart()

    def restart(self, limits: Limits | None = None) -> None:
        self.limits = limits or self.limits
        self._schedule.restart(self.limits, common=self.common_blocks > 0)
        self.cache = KVCache(self.limits.slots)

    @property
    def busy(self) -> bool:
        return bool(self._arrived) or self._schedule.busy

    def add(self, row: Row) -> None:
        self._arrived.append(row)

    def abort(self, row: Row) -> None:
        self._aborted.append(row)

    @torch.inference_mode()
    def step(self) -> list[Row]:
        self._catch_up()
        try:
            with self._threads.fitted():
                self._compute(self._schedule.next_step())
            return self._schedule.take_finished()
        except Exception as error:
            if not hardware.is_out_of_memory(error) or self.limits.step_tokens == 1:
                raise
        slots, rows, tokens = self.limits.slots, self.limits.rows, self.limits.step_tokens
        self.restart(replace(self.limits, slots=slots * 3 // 4, rows=-(-rows // 2), step_tokens=tokens // 2))
        return self._schedule.take_finished()

    def _catch_up(self) -> None:
        arrived, self._arrived = self._arrived, []
        aborted, self._aborted = self._aborted, []
        for row in arrived:
            self._schedule.add(row)
        for row in aborted:
            self._schedule.abort(row)
        # A steering is added to a block's output, so that block is still common.
        common = [min(row.steering.offsets) + 1 for row in arrived if row.steering and row.steering.offsets]
        if self.method.shares_blocks and common and not 0 < self.common_blocks <= min(common):
            self.common_blocks = min(common)
            self.restart()

    def _compute(self, readings: list[Reading]) -> None:
        upload, running = Upload(), self._schedule.running
        ready = [path for path in running if not path.unread and not path.row.error]
        answers = Answers(ready, upload, self.network.vocabulary)
        watched = [path.row for path, _, _ in readings if path.row.watch and not path.unread]
        seen = self._read(readings, upload) if readings else []
        outputs = [torch.stack(seen, 1)] if watched else []
        results = download([*answers.compute(self.network, self.cache), *outputs])
        for row, activations in zip(watched, results.pop() if watched else [], strict=True):
            row.activations, row.finish_reason = activations.copy(), "stop"
        answers.hand_out(results)

    def _read(self, readings: list[Reading], upload: Upload) -> list[Tensor]:
        """Put the new tokens through the model, and return each block's output at those that are watched."""
        network, device, depth, common = self.network, self.network.device, len(self.network.blocks), self.common_blocks
        own = _Tokens([(path, new) for path, new, _ in readings], self, upload, common=False)
        unseen = [(path, new) for path, _, new in readings if new]
        first = _Tokens(unseen, self, upload, common=True) if unseen else None
        steerings = {
            steering: n for n, steering in enumerate(dict.fromkeys(path.row.steering for path, *_ in readings))
        }
        owners = upload.add([[steerings[path.row.steering] for path, new, _ in readings for _ in new]])
        given, below, start = None, list[Tensor](), 0
        if common and not (first and first.count == own.count):
            # Some tokens have been through the common blocks under another steering, so those blocks run apart.
            slots = upload.add([path.common_slots[index] for path, new, _ in readings for index in new])
            if first:
                with network.steered([], owners(device), first.watched()) as below:
                    _, output = network.decode(range(common), None, common - 1, **first.inputs([first.plan] * depth))
                self.cache.write("common", first.plan.written(output.device), output)
            table = self.cache.tables["common"]
            given, start = table.index_select(0, slots(table.device)), common
        plans = [first.plan if first and layer < common else own.plan for layer in range(depth)]
        with network.steered(list(steerings), owners(device), own.watched()) as seen:
            final, output = network.decode(range(start, depth), given, common - 1, **own.inputs(plans))
        if first and not start:
            self.cache.write("common", first.plan.written(output.device), output)
        # With the last block's output for every cached token, a repeated request costs only the head.
        self.cache.write("final", own.plan.written(final.device), final)
        for path, new, _ in readings:
            path.row.computed += len(new)
        self.block_tokens += own.count * (depth - common) + (first.count * common if first else 0)
        return [*below[: start - 1], *seen[start - 1 :]] if start else seen


class _Tokens:
    """A packed sequence, for the steered blocks or for the common ones."""

    def __init__(self, rows: list[tuple[RowTokens, list[int]]], engine: PackedEngine, upload: Upload, common: bool):
        contexts, tokens, positions, written, watched = [], list[int](), list[int](), list[int](), []
        for path, new in rows:
            slots = path.common_slots if common else path.slots
            contexts.append(path.context(slots, new, len(tokens)))
            tokens += [path.tokens[index] for index in new]
            positions += [path.nodes[index].position for index in new]
            written += [slots[index] for index in new]
            if path.row.watch and not path.unread:
                watched.append(len(tokens) - 1)
        self.count, self._device = len(tokens), engine.network.device
        self.plan = Plan(engine.cache, engine.method, contexts, written, upload, self._device)
        self._tokens, self._positions = upload.add([tokens]), upload.add([positions])
        self._watched = upload.add(watched) if watched else None

    def inputs(self, plans: list[Plan]) -> dict[str, Any]:
        tokens, positions = self._tokens(self._device), self._positions(self._device)
        return {"input_ids": tokens, "position_ids": positions, "comity_plans": plans}

    def watched(self) -> Places | None:
        return (0, self._watched(self._device)) if self._watched else None
