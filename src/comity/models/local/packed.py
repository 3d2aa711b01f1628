"""The fast engine: reading and generating for many rows in one packed step, over a shared prefix cache."""

from dataclasses import replace

import torch

from comity.models.local import hardware
from comity.models.local.answers import Answers
from comity.models.local.forward import Pass
from comity.models.local.kv_cache import KVCache
from comity.models.local.memory import Limits
from comity.models.local.network import Network
from comity.models.local.plan import Method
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
        step = Pass(readings, self.network, self.cache, self.method, self.common_blocks, upload) if readings else None
        with self._threads.fitted():
            seen = step.run() if step else []
            outputs = [torch.stack(seen, 1)] if watched else []
            results = download([*answers.compute(self.network, self.cache), *outputs])
        self.block_tokens += step.block_tokens if step else 0
        for path, new, _ in readings:
            path.row.computed += len(new)
        for row, activations in zip(watched, results.pop() if watched else [], strict=True):
            row.activations, row.finish_reason = activations.copy(), "stop"
        answers.hand_out(results)
