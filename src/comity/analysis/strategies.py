"""Players as strategies: which classics they follow, how they rank in a tournament, and which would spread."""

import math

import polars as pl

from comity.analysis.estimates import SCHEMA, conform
from comity.analysis.populations import evolved_shares, payoff_sign
from comity.analysis.strategy_shares import strategy_shares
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
    fitted = conform([*strategy_shares(tables, seats), *evolved_shares(metrics, tables, seats)], SCHEMA)
    return pl.concat([nearest_strategies(metrics), ranking(metrics, tables), fitted])


def nearest_strategies(metrics: pl.DataFrame) -> pl.DataFrame:
    """`estimate` is the root mean square distance over the outcomes that the player met. Ties are all listed."""
    rows = []
    after = metrics.filter(pl.col("metric") == "cooperation_after")
    keys = ("experiment", "condition", "player", "seat", "partner")
    for profile in after.group_by(keys).agg("item", "estimate", pl.max("n")).iter_rows(named=True):
        chances = dict(zip(profile["item"], profile["estimate"], strict=True))
        distances = {
            name: math.dist(list(chances.values()), [classic[OUTCOMES.index(outcome)] for outcome in chances])
            / math.sqrt(len(chances))
            for name, classic in CLASSICS.items()
        }
        rows += [
            profile | {"metric": "nearest_strategy", "item": name, "estimate": distance}
            for name, distance in distances.items()
            if distance <= min(distances.values()) + 1e-9
        ]
    return conform(rows, SCHEMA)


def ranking(metrics: pl.DataFrame, tables: Tables) -> pl.DataFrame:
    """Among players that met the same partners. Each partner weighs the same, however many of its trials count."""
    keys = ["experiment", "condition", "seat"]
    signs = pl.DataFrame(
        [(*place, payoff_sign(condition)) for place, condition in tables.study.conditions.items()],
        schema={"experiment": pl.String, "condition": pl.String, "sign": pl.Int64},
        orient="row",
    )
    by_partner = metrics.filter(pl.col("metric") == "payoff_per_round", ~pl.col("partner").is_in(["", "random"]))
    scores = (
        by_partner.sort("partner")
        .group_by(*keys, "player")
        .agg(pl.col("n").sum(), pl.col("estimate").mean().round(12), met=pl.col("partner").str.join("\n"))
        .filter(pl.len().over(*keys, "met") > 1)
        .join(signs, on=["experiment", "condition"])
        .with_columns(rank=(pl.col("estimate") * pl.col("sign")).rank("min", descending=True).over(*keys, "met"))
    )
    rows = [
        row | {"metric": metric, "estimate": float(row[column]), "partner": "", "item": ""}
        for row in scores.drop("met").iter_rows(named=True)
        for metric, column in (("tournament_score", "estimate"), ("tournament_rank", "rank"))
    ]
    return conform(rows, SCHEMA)
