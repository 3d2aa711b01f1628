"""A local model served from Ray actors, one engine each. To the runner the pool is one more model."""

import asyncio
import logging
import math
import tempfile
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from comity.core.errors import ComityError, Fault
from comity.core.requests import Checkpoint, Reply, Request

log = logging.getLogger("comity")

_CHUNK = 2**26
_START_WITHIN = 300
# An actor with this many requests passes new trials to one that has fewer than half as many.
_BUSY = 64
_MOST_ROUTES = 50_000


def best_dtype(device: str | None, gpus: float | None) -> str:
    """The workers' hardware decides, not the driver's. One dtype serves all, or their results would differ."""
    import ray

    def ask() -> str:
        from comity.models.local import hardware

        return hardware.best_dtype(hardware.pick_device(device))

    return str(ray.get(ray.remote(num_cpus=0.01, num_gpus=min(1, _gpus_each(device, gpus)))(ask).remote()))


def _gpus_each(device: str | None, gpus: float | None) -> float:
    if gpus is not None:
        return gpus
    import ray

    return float(device != "cpu" and ray.cluster_resources().get("GPU", 0) > 0)


class _Worker:
    """The actor. It shares no disk with the driver: a hub model it downloads, and a folder it is sent."""

    def __init__(self, checkpoint: Checkpoint, cores: int) -> None:
        import torch

        from comity.models.local.model import LocalModel

        torch.set_num_threads(cores)
        self._received = tempfile.TemporaryDirectory(prefix="comity-")
        self._model = LocalModel(checkpoint)

    async def has_folder(self) -> bool:
        from comity.models.local.checkpoints import folder_revision

        checkpoint = self._model.checkpoint
        return folder_revision(Path(checkpoint.id)) == checkpoint.revision

    async def receive(self, name: str, data: bytes) -> None:
        with Path(self._received.name, name).open("ab") as file:
            file.write(data)
        self._model.checkpoint = replace(self._model.checkpoint, id=self._received.name)

    async def ready(self) -> None:
        """Returns once Ray has found this actor a place."""

    async def answer(self, request: Request) -> Reply:
        return await self._model.answer(request)


@dataclass(eq=False)
class _Actor:
    handle: Any
    load: int = 0


class ActorPool:
    """`share` is how many local models may have to be up at once, which then divide each node between them."""

    def __init__(self, checkpoint: Checkpoint, gpus: float | None, share: int = 1) -> None:
        self._checkpoint = checkpoint
        self._gpus = _gpus_each(checkpoint.device, gpus)
        self._share = share
        self._actors: list[_Actor] = []
        self._starting = asyncio.Lock()
        self._routes: OrderedDict[object, _Actor] = OrderedDict()

    async def answer(self, request: Request) -> Reply:
        from ray.exceptions import RayActorError, RayTaskError

        for _ in range(4):
            async with self._starting:
                if not self._actors:
                    await self._start()
            actor = self._route(request)
            actor.load += 1
            try:
                reply: Reply = await actor.handle.answer.remote(request)
                return reply
            except RayTaskError as error:
                raise error.cause from None
            except RayActorError:
                # Its seed is in the request, so another actor gives the same reply.
                if actor in self._actors:
                    self._actors.remove(actor)
                    log.warning("A Ray worker was lost. Its requests go to the others.")
            finally:
                actor.load -= 1
        raise Fault(f"{self._checkpoint.id}: Ray's workers keep dying")

    def _route(self, request: Request) -> _Actor:
        """Requests with one steering and one opening share a prefix, so they go to one actor until it is busy."""
        prefix = (request.steering, request.messages[0])
        trial = (prefix, request.priority)
        idlest = min(self._actors, key=lambda actor: actor.load)
        if self._routes.get(trial) not in self._actors:
            home = self._routes.get(prefix)
            if home is None or home not in self._actors or home.load >= max(_BUSY, 2 * idlest.load):
                home = self._routes[prefix] = idlest
            self._routes[trial] = home
        self._routes.move_to_end(trial)
        while len(self._routes) > _MOST_ROUTES:
            self._routes.popitem(last=False)
        return self._routes[trial]

    async def _start(self) -> None:
        import ray

        worker = ray.remote(_Worker)
        handles = [
            worker.options(num_cpus=cores, num_gpus=self._gpus, max_concurrency=10_000).remote(
                self._checkpoint, max(1, int(cores))
            )
            for cores in self._places()
        ]
        prepared = await asyncio.gather(*map(self._prepare, handles), return_exceptions=True)
        for handle, error in zip(handles, prepared, strict=True):
            if error is None:
                self._actors.append(_Actor(handle))
            else:
                ray.kill(handle)
        if not self._actors:
            cause = repr(prepared[0]) if prepared else f"no node has {self._gpus:g} GPUs and a core"
            raise ComityError(
                f"Ray could not start an actor for {self._checkpoint.id} ({cause}). "
                "Every worker needs Comity installed with [local,ray], and free resources."
            )
        log.info("Ray actors serving %s: %d.", self._checkpoint.id, len(self._actors))

    def _places(self) -> list[float]:
        """The cores of each actor: one actor for each set of GPUs, or else one on each node."""
        import ray

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        if not self._gpus:
            # Ray takes a fraction of a core only below one.
            return [node["CPU"] // self._share or math.floor(100 / self._share) / 100 for node in nodes]
        places = [1.0 for node in nodes for _ in range(int(node.get("GPU", 0) / self._gpus))]
        return places[: max(1, len(places) // self._share)]

    async def _prepare(self, handle: Any) -> None:
        from comity.models.local.checkpoints import model_files

        async with asyncio.timeout(_START_WITHIN):
            await handle.ready.remote()
        folder = Path(self._checkpoint.id)
        if folder.is_dir() and not await handle.has_folder.remote():
            for path in model_files(folder):
                with path.open("rb") as file:
                    while chunk := file.read(_CHUNK):
                        await handle.receive.remote(path.name, chunk)

    async def close(self) -> None:
        import ray

        while self._actors:
            with suppress(Exception):
                ray.kill(self._actors.pop().handle)
        self._routes.clear()
