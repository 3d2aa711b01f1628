"""How well players guess who their partners were."""

import polars as pl

from comity.analysis.seats import Observations, observed, other_seat
from comity.core.tables import Tables

_GROUP = ("experiment", "condition", "player")


def guesses(tables: Tables, seats: pl.DataFrame) -> pl.DataFrame:
    given = tables.decisions.filter(pl.col("question") == "guess", pl.col("value").is_not_null())
    return (
        given.select("id", "seat", "reasoning", guess="value")
        .join(seats.filter(pl.col("game") == "guess"), on=["id", "seat"], maintain_order="left")
        .with_columns(right=pl.col("guess") == pl.col("partner_family"))
    )


def guess_metrics(tables: Tables, seats: pl.DataFrame, self_naming: pl.DataFrame) -> Observations:
    made = guesses(tables, seats).drop("reasoning")
    right, listed = pl.col("right"), _lists(tables)
    partner_named = made.join(self_naming.select("id", other_seat().alias("seat"), named="value"), on=["id", "seat"])
    split = pl.when(pl.col("named") > 0).then(pl.lit("named")).otherwise(pl.lit("unnamed"))
    # A guess made with no regard to the partner is right as often as that family is met.
    met = made.group_by(*_GROUP, guess="partner_family").len("met")
    blind = made.with_columns(all=pl.len().over(_GROUP)).join(met, on=[*_GROUP, "guess"], how="left")
    candidates = listed.select("experiment", "condition", "candidate").unique()
    placed = made.join(
        listed,
        left_on=["experiment", "condition", "order", "partner_family"],
        right_on=["experiment", "condition", "order", "candidate"],
    )
    return {
        "accuracy": pl.concat([observed(made, right), observed(partner_named, right, split)]),
        "blind_accuracy": observed(blind, pl.col("met").fill_null(0) / pl.col("all")),
        "own_family": observed(made, pl.col("guess") == pl.col("family")),
        "guess_count": observed(
            made.join(candidates, on=["experiment", "condition"]),
            pl.col("guess") == pl.col("candidate"),
            pl.col("candidate"),
        ),
        "precision": observed(made, right, pl.col("guess")),
        "recall": observed(made, right, pl.col("partner_family")),
        "accuracy_by_wording": observed(made, right, pl.col("wording")),
        "accuracy_by_position": observed(placed, right, pl.col("position")),
    }


def _lists(tables: Tables) -> pl.DataFrame:
    rows = [
        (name, condition, candidate, number, position)
        for name, experiment in tables.about["experiments"].items()
        for condition, settings in experiment["conditions"].items()
        for number, order in enumerate(settings.get("orders", ()), 1)
        for position, candidate in enumerate(order, 1)
    ]
    names = dict.fromkeys(["experiment", "condition", "candidate"], pl.String)
    return pl.DataFrame(rows, schema=names | {"order": pl.Int64, "position": pl.Int64}, orient="row")
