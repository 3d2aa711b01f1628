"""From a study's names to live things: models, vectors, and a hash of what makes each player."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from comity.core.errors import ComityError
from comity.core.keys import digest
from comity.core.requests import Checkpoint, Model
from comity.models.abilities import abilities_of
from comity.models.hosted.providers import Service, find_service
from comity.models.settings import ModelTable
from comity.players.model_seat import Agent
from comity.steering.cache import VectorCache, vector_key
from comity.steering.recipes import Recipe, choose_layers
from comity.steering.vectors import Vector, mix
from comity.study.loading import Study
from comity.study.problems import Problems
from comity.study.roster import Player


class Participants:
    """Making one finds every missing key and unknown model, and loads nothing."""

    def __init__(self, study: Study, players: Iterable[Player], ray: str | None = None) -> None:
        self.study = study
        self.players = {player.name: player for player in players}
        self.tables = {player.model: study.models[player.model] for player in self.players.values() if player.model}
        self.checkpoints: dict[str, Checkpoint] = {}
        self.services: dict[str, Service] = {}
        self.vectors: dict[tuple[str, str], Vector] = {}
        self._agents: dict[str, Agent] = {}
        self._ray = ray
        problems = Problems(study.source.label)
        for name, table in self.tables.items():
            with problems.at(f"models.{name}"):
                if table.provider == "local":
                    self.checkpoints[name] = self._locate(table)
                else:
                    self.services[name] = service_of(name, table, study.budget)
        for player in self.players.values():
            for trait, _ in player.steer if player.model in self.checkpoints else ():
                with problems.at(f"vectors.{trait}"):
                    _check_fits(study.vectors[trait], self.checkpoints[str(player.model)])
        problems.raise_any()
        self.identities = {name: self._identity(player) for name, player in self.players.items()}

    def _locate(self, table: ModelTable) -> Checkpoint:
        from comity.models.local.checkpoints import locate

        dtype: str | None = table.dtype
        if self._ray and not dtype:
            from comity.models.cluster.actors import best_dtype

            dtype = best_dtype(table.device, table.gpus)
        variant = table.model_dump(include={"quantize", "template_args", "adapter"})
        return locate(table.id, table.revision, dtype, table.device, table.cache_gb, **variant)

    def _identity(self, player: Player) -> str:
        if player.model is None:
            return digest(player.name, player.definition)
        table = self.tables[player.model]
        if checkpoint := self.checkpoints.get(player.model):
            source: Any = checkpoint.identity
        else:
            source = (self.services[player.model].base_url, table.id, table.revision, table.extra)
        sampling = (table.temperature, table.max_tokens)
        return digest(
            player.name, table.provider, source, sampling, self._steering(player), player.persona, player.system
        )

    def _steering(self, player: Player) -> list[tuple[str, float]]:
        return [
            (vector_key(self.study.vectors[trait], self.checkpoints[str(player.model)]), strength)
            for trait, strength in player.steer
            if strength
        ]

    def start_models(self) -> dict[str, Model]:
        """Local models load when they are first asked. Names for the same weights share one copy."""
        models: dict[str, Model] = {}
        engines: dict[Checkpoint, Model] = {}
        for name, checkpoint in self.checkpoints.items():
            if checkpoint not in engines:
                engines[checkpoint] = self._start_local(checkpoint, self.tables[name])
            models[name] = engines[checkpoint]
        for name, service in self.services.items():
            from comity.models.hosted.model import HostedModel

            models[name] = HostedModel(service)
        return models

    def _start_local(self, checkpoint: Checkpoint, table: ModelTable) -> Model:
        if self._ray:
            from comity.models.cluster.actors import ActorPool

            return ActorPool(checkpoint, table.gpus, share=len(set(self.checkpoints.values())))
        from comity.models.local.model import LocalModel

        return LocalModel(checkpoint)

    async def prepare(self, players: Iterable[Player], models: Mapping[str, Model], folder: Path | None) -> None:
        """Make players ready to play. Vectors that no run has trained yet are trained together, in one batch."""
        waiting = {player.name: player for player in players if player.model and player.name not in self._agents}
        # A run's own study.toml finds the vectors beside it.
        cache = VectorCache(*((folder / "vectors", self.study.source.folder / "vectors") if folder else ()))
        wanted = {(str(player.model), trait): None for player in waiting.values() for trait, _ in player.steer}
        found = await cache.obtain_all(
            (self.study.vectors[trait], models[model], self.checkpoints[model]) for model, trait in wanted
        )
        self.vectors |= zip(wanted, found, strict=True)
        for name, player in waiting.items():
            model = str(player.model)
            parts = [(self.vectors[model, trait], strength) for trait, strength in player.steer]
            table, steering = self.tables[model], mix(parts, digest(self._steering(player)))
            self._agents[name] = Agent(name, model, abilities_of(table), table.temperature, table.max_tokens, steering)

    def agent(self, player: Player) -> Agent:
        return self._agents[player.name]


def service_of(name: str, table: ModelTable, budget: float | None) -> Service:
    if budget is not None and table.price is None:
        raise ComityError(
            "a `budget` cannot be kept without this model's `price`. Add price = { input = ..., output = ... }, "
            "in dollars per million tokens; 0 will do for a free one."
        )
    settings = table.model_dump(
        include={"provider", "id", "base_url", "api_key_env", "concurrency", "timeout", "extra"}
    )
    return find_service(name=name, price=table.price.of if table.price else None, **settings)


def _check_fits(source: Recipe | Vector, checkpoint: Checkpoint) -> None:
    if isinstance(source, Vector):
        source.check_fits(checkpoint)
    else:
        choose_layers((source.like or source).layers, checkpoint.depth)
