"""Does a vector do what its name says, and nothing else?"""

import asyncio
import logging
from dataclasses import asdict
from typing import Any

import polars as pl

from comity.core.requests import Model
from comity.steering.calibration import measure_fluency
from comity.steering.questionnaire import Item, answer_items, balanced_effect
from comity.steering.traits import BIG_FIVE
from comity.steering.vectors import Vector, mix

log = logging.getLogger("comity")

_STRENGTHS = (-2, -1, 0, 1, 2)


async def check(model: Model, vectors: list[Vector], items: list[Item]) -> dict[str, pl.DataFrame]:
    """Four tables: `accuracy` by layer, `fluency` by strength, `cosines`, and the `questionnaire`'s effects."""
    fluency, effects = [], []
    for vector in vectors:
        log.info('Checking "%s".', vector.trait)
        fluency += await _fluency(model, vector)
        effects += await _effects(model, vector, items)
    accuracy = [
        (vector.trait, layer, share, vector.notes["held_out"], layer in vector.layers)
        for vector in vectors
        for layer, share in enumerate(vector.notes.get("accuracy", ()))
    ]
    cosines = [(one.trait, other.trait, _cosine(one, other)) for one in vectors for other in vectors]
    return {
        "accuracy": pl.DataFrame(accuracy, schema=["vector", "layer", "accuracy", "n", "steered"], orient="row"),
        "fluency": pl.DataFrame(fluency),
        "cosines": pl.DataFrame(cosines, schema=["vector", "other", "cosine"], orient="row"),
        "questionnaire": pl.DataFrame(effects).fill_nan(None),
    }


def _cosine(one: Vector, other: Vector) -> float | None:
    """The mean over the blocks that both steer."""
    layers = sorted(set(one.layers) & set(other.layers))
    return float((one.directions[layers] * other.directions[layers]).sum(1).mean()) if layers else None


async def _fluency(model: Model, vector: Vector) -> list[dict[str, Any]]:
    if tried := vector.notes.get("calibration"):
        measured = [(row["dose"] / vector.dose, {k: v for k, v in row.items() if k != "dose"}) for row in tried]
    else:
        found = await asyncio.gather(*(measure_fluency(model, mix([(vector, s)])) for s in _STRENGTHS))
        measured = list(zip(_STRENGTHS, map(asdict, found), strict=True))
    return [{"vector": vector.trait, "strength": float(strength), **row} for strength, row in measured]


async def _effects(model: Model, vector: Vector, items: list[Item]) -> list[dict[str, Any]]:
    """For each trait, the score at strength +1 minus that at -1."""
    up, down = await asyncio.gather(*(answer_items(model, mix([(vector, sign)]), items) for sign in (1, -1)))
    rows = []
    for trait in BIG_FIVE:
        own = [(item.keyed, high, low) for item, high, low in zip(items, up, down, strict=True) if item.trait == trait]
        gaps = [(keyed, high - low) for keyed, high, low in own if high is not None and low is not None]
        if own:
            counts = {"n": len(gaps), "invalid": len(own) - len(gaps)}
            rows.append({"vector": vector.trait, "trait": trait, **counts, **balanced_effect(gaps)._asdict()})
    return rows
