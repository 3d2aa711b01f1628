"""What a run is a run of: enough to analyse and report it with no study file, no model and no user's code."""

import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from comity.core.declarations import Figure, Metric
from comity.core.settings import Settings


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class ConditionDescription(_Stored):
    """The catalogue knows the metrics and figures of a `built_in` game. Those of any other are kept here, with
    its `rules` and the key of its `code`."""

    settings: Settings
    built_in: bool
    metrics: dict[str, Metric] = {}
    figures: list[Figure] = []
    code: str | None = None
    rules: str = ""


class ExperimentDescription(_Stored):
    """`seats` lists the players of each seat, and `prompts` has the text of each template.

    `looks` are the repeats at which `max_repeats` looks, and `looked_at` those that were raised by hand after a
    verdict. An experiment that only serves an audit says which it `audits`, and by which check.
    """

    seats: list[list[str]]
    repeats: int
    conditions: dict[str, ConditionDescription]
    baseline: str | None = None
    prompts: dict[str, str] = {}
    count: Literal["draws", "probabilities"] = "draws"
    looks: list[int] = []
    looked_at: list[int] = []
    audits: tuple[str, str] | None = None

    @property
    def players(self) -> list[str]:
        return list(dict.fromkeys(player for seat in self.seats for player in seat))


class PlayerDescription(_Stored):
    """A rule player has its `definition`, and no `model`."""

    model: str | None = None
    family: str = ""
    steer: dict[str, float] = {}
    persona: str = ""
    system: str | None = None
    definition: list[str | None] = []


class ModelDescription(_Stored):
    """`dtype` is set where we hold the weights."""

    provider: str
    id: str
    revision: str | None = None
    dtype: str | None = None
    temperature: float | None = None
    max_tokens: int
    price: dict[str, float] | None = None
    extra: dict[str, Any] = {}
    base_url: str | None = None
    quantize: str | None = None
    adapter: str | None = None
    template_args: dict[str, Any] = {}


class VectorDescription(_Stored):
    model_config = ConfigDict(extra="allow")

    dose: float | None
    layers: list[int]
    notes: dict[str, Any]


class Side(_Stored):
    """Some players, pooled. No `conditions` or `partners` means all, and `stored` that they are in another run."""

    players: list[str]
    conditions: list[str] = []
    partners: list[str] = []
    coefficient: float = 1.0
    stored: bool = False


class Claim(_Stored):
    """The sum of its `sides`, less `number`, is what it is about. The names are for people, and `kind` says what
    `versus` is. One that no data could settle says why it is `hopeless`."""

    experiment: str
    metric: str
    expect: str
    sides: list[Side]
    number: float = 0.0
    margin: float | None = None
    seat: str = ""
    item: str = ""
    audit: bool = False
    kind: Literal["player", "condition", "number", "partner", "interaction", "run", "trend"] = "player"
    player: str = ""
    versus: str = ""
    condition: str = ""
    partner: str = ""
    versus_condition: str = ""
    versus_partner: str = ""
    versus_run: str = ""
    note: str = ""
    hopeless: str = ""


class Reference(_Stored):
    """A published figure. An empty `condition` means all."""

    experiment: str
    condition: str
    metric: str
    item: str
    round: int | None
    value: float
    label: str
    source: str
    design: str


class ImportDescription(_Stored):
    source: str
    skipped: list[str] = []


class StudyDescription(_Stored):
    """`vectors` goes by model, and then by trait."""

    name: str = "A run that has not started"
    question: str = ""
    seed: int = 0
    experiments: dict[str, ExperimentDescription] = {}
    players: dict[str, PlayerDescription] = {}
    models: dict[str, ModelDescription] = {}
    vectors: dict[str, dict[str, VectorDescription]] = {}
    claims: list[Claim] = []
    references: list[Reference] = []
    versions: dict[str, str] = {}
    imported: ImportDescription | None = None

    @property
    def conditions(self) -> dict[tuple[str, str], ConditionDescription]:
        """Every condition, by its experiment's name and its own."""
        return {
            (name, condition): described
            for name, experiment in self.experiments.items()
            for condition, described in experiment.conditions.items()
        }


def factors_of(condition: str) -> dict[str, str]:
    """The varied settings in a condition's name, such as `noise=0.1,labels=named`. An import's may have none."""
    if not re.match(r"[\w.]+=", condition):
        return {"condition": condition} if condition else {}
    return dict(part.split("=", 1) for part in re.split(r",(?=[\w.]+=)", condition))
