"""Record what a run is: enough in its folder to report it, and to run it again, anywhere."""

import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from comity.core.errors import ComityError
from comity.games.script import templates_used
from comity.runs.participants import Participants
from comity.store.database import Database, get_about, set_about
from comity.study.conditions import Condition
from comity.study.experiments import Experiment
from comity.study.loading import Study
from comity.study.roster import Player
from comity.study.saving import save_resolved


def check_own(database: Database, folder: Path) -> None:
    if get_about(database).get("imported"):
        raise ComityError(f"{folder} holds imported records, which a study cannot run into. Choose another --out.")


def description(database: Database, participants: Participants, experiments: Sequence[Experiment]) -> dict[str, Any]:
    """Experiments that `--only` leaves out keep the description under which they ran."""
    study, before = participants.study, get_about(database)
    described = before.get("experiments", {}) | {
        experiment.name: _experiment(participants, experiment) for experiment in experiments
    }
    described = {name: described[name] for name in study.experiments if name in described}
    players = before.get("players", {}) | {name: _player(player) for name, player in participants.players.items()}
    players = {name: players[name] for entry in described.values() for name in (*entry["a"], *entry["b"])}
    models = before.get("models", {}) | {name: _model(participants, name) for name in participants.tables}
    libraries = [
        *(("torch", "transformers") if participants.checkpoints else ()),
        *(("openai",) if participants.services else ()),
    ]
    return {
        "name": study.name,
        "seed": study.seed,
        "experiments": described,
        "players": players,
        "models": {player["model"]: models[player["model"]] for player in players.values() if player["model"]},
        "claims": study.claims,
        "versions": before.get("versions", {}) | versions(*libraries),
    }


def describe_vectors(database: Database, participants: Participants) -> None:
    vectors = get_about(database).get("vectors", {})
    for (model, trait), vector in participants.vectors.items():
        vectors.setdefault(model, {})[trait] = vector.summary()
    with database:
        set_about(database, vectors=vectors)


def save_study(database: Database, study: Study, folder: Path) -> None:
    models = get_about(database)["models"]
    pins = {
        name: {key: model[key] for key in ("revision", "dtype")} for name, model in models.items() if model["dtype"]
    }
    save_resolved(study, pins, folder)


def versions(*libraries: str) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for library in ("comity", *libraries):
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def _experiment(participants: Participants, experiment: Experiment) -> dict[str, Any]:
    models = {player.model for player in experiment.players.values() if player.model}
    local = not models.isdisjoint(participants.checkpoints)
    return {
        "a": [player.name for player in experiment.a],
        "b": [player.name for player in experiment.b],
        "repeats": experiment.repeats,
        "baseline": experiment.baseline,
        "conditions": {condition.name: asdict(condition.settings) for condition in experiment.conditions},
        "prompts": {
            name: text
            for condition in experiment.conditions
            if models
            for name, text in _prompts(condition, local=local).items()
        },
    }


def _prompts(condition: Condition, *, local: bool) -> dict[str, str]:
    names, prompts = templates_used(condition.kind, condition.settings, local=local), {}
    for wording in range(1, condition.kind.wordings + 1):
        for name, text in condition.templates.used(names, wording).items():
            own = condition.name and name in condition.templates.own
            prompts[f"{name} ({condition.name})" if own else name] = text
    return prompts


def _player(player: Player) -> dict[str, Any]:
    return {
        "model": player.model,
        "family": player.family,
        "steer": dict(player.steer),
        "persona": player.persona,
        "system": player.system,
    }


def _model(participants: Participants, name: str) -> dict[str, Any]:
    described = participants.tables[name].model_dump(
        include={"provider", "id", "revision", "dtype", "temperature", "max_tokens", "price", "extra"}
    )
    if checkpoint := participants.checkpoints.get(name):
        return described | {"revision": checkpoint.revision, "dtype": checkpoint.dtype}
    return described | {"base_url": participants.services[name].base_url}
