"""A local model, which loads its weights and feeds concurrent requests to the engine."""

import asyncio
import gc
import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from comity.core.errors import Fault
from comity.core.requests import Checkpoint, Request
from comity.models.local.engine.rows import BatchRow
from comity.models.local.engine.selection import start_engine
from comity.models.local.loading.checkpoints import weights_folder
from comity.models.local.loading.lock import between_loads, while_loading
from comity.models.local.loading.weights import load_weights
from comity.models.local.row_model import RowModel
from comity.models.local.text.codec import Codec

log = logging.getLogger("comity")

# The turns of the event loop that a trial needs to get from one reply to its next request.
_SETTLE = 12


class LocalModel(RowModel):
    """Loads its weights at the first request, and batches all concurrent requests."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        self._thread: ThreadPoolExecutor | None = None
        self._loading: asyncio.Future[None] | None = None
        self._pump: asyncio.Task[None] | None = None
        self._arrived: list[BatchRow] = []
        self._waiters: dict[BatchRow, asyncio.Future[None]] = {}

    async def load(self) -> None:
        if self._loading is None:
            self._thread = ThreadPoolExecutor(1, thread_name_prefix="comity-engine")
            self._loading = asyncio.get_running_loop().run_in_executor(self._thread, self._load)
        await asyncio.shield(self._loading)

    def _load(self) -> None:
        log.info("Loading %s (%s).", self.checkpoint.id, self.checkpoint.dtype)
        folder = weights_folder(self.checkpoint)
        self.codec = Codec.load(folder, self.checkpoint.id, self.checkpoint.template_args)
        model = load_weights(folder, self.checkpoint, for_int8=bool(self.checkpoint.quantize))
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", 2**31)
        self._stops = _stop_tokens(model, self.codec)
        with while_loading():
            self._engine = start_engine(model, self.checkpoint.cache_gb, self.checkpoint.quantize)
        if self.checkpoint.quantize:
            # accelerate's hooks leave the weights that the engine replaced in reference cycles: 1 GB for a 3B model.
            gc.collect()

    async def _compute(self, row: BatchRow, request: Request) -> None:
        self._arrived.append(row)
        self._waiters[row] = done = asyncio.get_running_loop().create_future()
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._serve())
        await done

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while self._waiters:
                # Let the trials that were just answered send their next requests, so that those join this step.
                for _ in range(_SETTLE):
                    await asyncio.sleep(0)
                arrived, self._arrived = self._arrived, []
                aborted = [row for row, waiter in self._waiters.items() if waiter.cancelled()]
                for row in aborted:
                    del self._waiters[row]
                for row in await loop.run_in_executor(self._thread, self._step, arrived, aborted):
                    if not (waiter := self._waiters.pop(row)).done():
                        waiter.set_result(None)
        except Exception as error:
            # The engine's state is unknown after a fault, so the next request loads it again.
            waiters, self._waiters, self._arrived, self._loading = self._waiters, {}, [], None
            del self._engine
            for waiter in waiters.values():
                if not waiter.done():
                    waiter.set_exception(Fault(f"{self.checkpoint.id}: {type(error).__name__}: {error}"))

    def _step(self, arrived: list[BatchRow], aborted: list[BatchRow]) -> list[BatchRow]:
        # Loading another model restarts this engine, so the engine is touched only between loads.
        with between_loads():
            for row in arrived:
                self._engine.add(row)
            for row in aborted:
                self._engine.abort(row)
            return self._engine.step()

    async def close(self) -> None:
        if self._pump:
            self._pump.cancel()
        if self._thread:
            await asyncio.to_thread(self._thread.shutdown)
        self._thread = self._loading = self._pump = None
        self._arrived, self._waiters = [], {}
        if vars(self).pop("_engine", None):
            gc.collect()
            if torch.cuda.is_available():
                torch.cuda.empty_cache()


def _stop_tokens(model: Any, codec: Codec) -> frozenset[int]:
    ends = model.generation_config.eos_token_id
    return codec.stops.union(end for end in (ends if isinstance(ends, list) else [ends]) if end is not None)
