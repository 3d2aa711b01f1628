"""Players as strategies: how they rank in a tournament, and which classic each is nearest to."""

import math

import polars as pl

from comity.analysis.estimates import SCHEMA, conform
from comity.core.tables import Tables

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


def derived_metrics(metrics: pl.DataFrame, tables: Tables, seats: pl.DataFrame) -> pl.DataFrame:
    """The rows of the `metrics` table that are no mean of occasions."""
    return pl.concat([nearest_strategies(metrics), ranking(metrics, tables)])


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
    return conform(rows, SCHEMA)


def ranking(metrics: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """Among players that met the same partners. Each partner weighs the same, however many of its trials count."""
    keys = ["experiment", "condition", "seat"]
    by_partner = metrics.filter(pl.col("metric") == "payoff_per_round", ~pl.col("partner").is_in(["", "random"]))
    scores = (
        by_partner.sort("partner")
        .group_by(*keys, "player")
        .agg(pl.col("n").sum(), pl.col("estimate").mean().round(12), met=pl.col("partner").str.join("\n"))
    )
    rows = []
    for field in scores.filter(pl.len().over(*keys, "met") > 1).partition_by(*keys, "met"):
        fewer_is_better = (
            tables.study.experiments[field["experiment"][0]].conditions[field["condition"][0]].settings.unit == "years"
        )
        ranks = field["estimate"].rank("min", descending=not fewer_is_better)
        for row, rank in zip(field.to_dicts(), ranks, strict=True):
            row |= {"partner": "", "item": ""}
            rows += [row | {"metric": "tournament_score"}, row | {"metric": "tournament_rank", "estimate": float(rank)}]
    return conform(rows, SCHEMA)
