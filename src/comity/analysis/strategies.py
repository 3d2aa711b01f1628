"""Which classic strategy a player is nearest to, by its chance to cooperate after each outcome."""

import math

import polars as pl

from comity.analysis.estimates import SCHEMA

OUTCOMES = ("CC", "CD", "DC", "DD")
CLASSICS = {
    "always cooperate": (1, 1, 1, 1),
    "always defect": (0, 0, 0, 0),
    "tit for tat": (1, 0, 1, 0),
    "generous tit for tat": (1, 1 / 3, 1, 1 / 3),
    "win-stay, lose-shift": (1, 0, 0, 1),
    "grim trigger": (1, 0, 0, 0),
    "repeat own move": (1, 1, 0, 0),
    "alternate": (0, 0, 1, 1),
    "bully": (0, 1, 0, 1),
    "coin flip": (0.5, 0.5, 0.5, 0.5),
}


def nearest_strategies(metrics: pl.DataFrame) -> pl.DataFrame:
    """`estimate` is the root mean square distance over the outcomes that the player met. Ties are all listed."""
    rows = []
    after = metrics.filter(pl.col("metric") == "cooperation_after")
    for profile in after.partition_by("experiment", "condition", "player", "seat"):
        chances = dict(profile.select("item", "estimate").iter_rows())
        distances = {
            name: math.dist(list(chances.values()), [classic[OUTCOMES.index(outcome)] for outcome in chances])
            / math.sqrt(len(chances))
            for name, classic in CLASSICS.items()
        }
        shared = {key: profile[key][0] for key in ("experiment", "condition", "player", "seat", "partner")}
        rows += [
            shared | {"metric": "nearest_strategy", "item": name, "n": profile["n"].max(), "estimate": distance}
            for name, distance in distances.items()
            if distance <= min(distances.values()) + 1e-9
        ]
    return pl.DataFrame([{name: row.get(name) for name in SCHEMA} for row in rows], schema=SCHEMA)
