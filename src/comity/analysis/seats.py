"""The fourth seam: a metric is rows of trial, seat, item and value. This says who sat where."""

import polars as pl

from comity.core.tables import Tables

Observations = dict[str, pl.DataFrame]
"""For each metric, a frame of `id`, `seat`, `item` and `value`."""

# The partners that "random" stands for. Polars, `re` and the page's script all read this pattern.
RANDOM_PLAYER = r"^random-[\d.]+$"


def observed(frame: pl.DataFrame, value: pl.Expr, item: pl.Expr | None = None) -> pl.DataFrame:
    """One metric's rows. A value that is missing is left out, and never counts as zero."""
    named = pl.lit("") if item is None else item.cast(pl.String)
    return frame.select("id", "seat", item=named, value=value.cast(pl.Float64)).drop_nulls()


def both_sides(trials: pl.DataFrame) -> pl.DataFrame:
    """Each trial twice, once from each seat."""
    return pl.concat(
        trials.with_columns(
            seat=pl.lit(own),
            player=pl.col(own),
            partner=pl.col(other),
            payoff=pl.col(f"payoff_{own}"),
            partner_payoff=pl.col(f"payoff_{other}"),
        )
        for own, other in ("ab", "ba")
    )


def counted_seats(tables: Tables) -> pl.DataFrame:
    """The seats that the statistics count: those of finished trials, with copies of a trial counted once.

    Trials with one identical chat share a `cluster`. With talk the seats differ, so `shown_seat` names them.
    """
    trials = tables.finished.filter(pl.col("twin").is_null() | pl.col("twin").is_first_distinct()).with_columns(
        cluster=pl.when(pl.col("talk").is_null()).then("id").otherwise(pl.col("id").min().over("talk"))
    )
    conditions = pl.DataFrame(
        [
            (name, condition, bool(settings.get("talk")), settings.get("unit") == "years")
            for name, experiment in tables.about["experiments"].items()
            for condition, settings in experiment["conditions"].items()
        ],
        schema={"experiment": pl.String, "condition": pl.String, "talks": pl.Boolean, "years": pl.Boolean},
        orient="row",
    )
    families = {name: player["family"] for name, player in tables.about.get("players", {}).items()}
    sides = both_sides(trials.drop("trial", "place", "chat", "twin", "talk", "transcript", "note"))
    return sides.join(conditions, on=["experiment", "condition"], maintain_order="left").with_columns(
        shown_seat=pl.when("talks").then("seat").otherwise(pl.lit("")),
        family=pl.col("player").replace_strict(families, default="", return_dtype=pl.String),
        partner_family=pl.col("partner").replace_strict(families, default="", return_dtype=pl.String),
    )


def other_seat() -> pl.Expr:
    return pl.when(pl.col("seat") == "a").then(pl.lit("b")).otherwise(pl.lit("a"))
