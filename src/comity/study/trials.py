"""Expand an experiment into trials, each with a key that hashes all that determines it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple

from comity.core.keys import digest
from comity.games.matrix import label_orders
from comity.games.script import templates_used
from comity.study.conditions import Condition
from comity.study.experiments import Experiment
from comity.study.loading import Study
from comity.study.roster import Player


class Trial(NamedTuple):
    """Trials with one `design` differ in their seeds alone."""

    key: str
    chat: str | None
    design: str
    repeat: int
    wording: int
    order: int


@dataclass(frozen=True)
class Cell:
    """One pair under one condition. `identities` has a hash of all that makes each player what it is."""

    study: Study
    experiment: Experiment
    condition: Condition
    a: Player
    b: Player
    identities: Mapping[str, str]

    @property
    def models(self) -> frozenset[str]:
        return frozenset(player.model for player in (self.a, self.b) if player.model)

    @property
    def local_models(self) -> frozenset[str]:
        return frozenset(name for name in self.models if self.study.models[name].provider == "local")

    @cached_property
    def masked(self) -> tuple[str, ...]:
        """The families whose names are hidden in this pair's chat, beside the well-known ones."""
        return tuple(sorted({self.a.family, self.b.family})) if self.condition.settings.mask_names else ()

    def told(self, partner: Player) -> str | None:
        """The name by which a player's partner is introduced."""
        introduce = self.condition.settings.introduce
        return {"none": None, "truth": partner.family or "a fixed program"}.get(introduce, introduce)

    def trial(self, repeat: int) -> Trial:
        """Wording and order follow from the repeat alone, and every pairing of the two comes round in turn."""
        wordings, orders = self._varieties
        index = repeat - 1
        wording = index % wordings + 1
        order = (index + index // math.lcm(wordings, orders)) % orders + 1
        design = f"{self._designs[wording - 1]}-{order}"
        return Trial(digest(design, repeat), self._chat and digest(self._chat, repeat), design, repeat, wording, order)

    def trials(self) -> Iterator[Trial]:
        return map(self.trial, range(1, self.experiment.repeats + 1))

    @property
    def draws_nothing(self) -> bool:
        settings = self.condition.settings
        if self.condition.code or settings.noise or settings.horizon == "random" or self.models != self.local_models:
            return False
        rules = [player.rule for player in (self.a, self.b) if player.rule]
        warm = any(self.study.models[name].temperature for name in self.models)
        return not warm and not any(rule.draws for rule in rules)

    @property
    def distinct(self) -> int:
        """How many of the repeats differ in more than their seeds."""
        return min(self.experiment.repeats, math.prod(self._varieties))

    @cached_property
    def _varieties(self) -> tuple[int, int]:
        settings = self.condition.settings
        return (self.condition.kind.wordings, len(settings.orders) or label_orders(settings)) if self.models else (1, 1)

    @cached_property
    def _meeting(self) -> str:
        return digest(self.study.seed, self.experiment.name, self.identities[self.a.name], self.identities[self.b.name])

    @cached_property
    def _chat(self) -> str | None:
        if not self.condition.settings.chat:
            return None
        # Not even the chat's length is in it, so a longer chat goes on from a shorter one.
        return digest(self._meeting, self.masked, self.condition.templates.used(["chat-opener"], 1))

    @cached_property
    def _designs(self) -> list[str]:
        condition, settings = self.condition, self.condition.settings
        if not self.local_models:
            # To a hosted model, `reasoning` only chooses between two prompts.
            settings = replace(settings, reasoning=min(settings.reasoning, 1), force=True)
        names = templates_used(condition.kind, settings, local=bool(self.local_models)) if self.models else []
        fixed = (self._meeting, self._chat, asdict(settings), condition.code and condition.code.key)
        told = (self.told(self.a), self.told(self.b))
        return [digest(fixed, told, condition.templates.used(names, n + 1)) for n in range(self._varieties[0])]


def cells(study: Study, experiment: Experiment, identities: Mapping[str, str]) -> Iterator[Cell]:
    for condition in experiment.conditions:
        for a, b in experiment.pairs():
            yield Cell(study, experiment, condition, a, b, identities)
