"""Who sat where, in the trials that the statistics count."""

import polars as pl

from comity.analysis.declared import game_of
from comity.core.tables import Tables


def counted_seats(tables: Tables) -> pl.DataFrame:
    """The seats of finished trials, with copies of a trial counted once.

    Trials with one identical chat share a `cluster`. Where a game's seats are different roles, `shown_seat` names them.
    """
    trials = tables.finished.filter(pl.col("twin").is_null() | pl.col("twin").is_first_distinct()).select(
        *("id", "experiment", "condition", "game", "repeat", "wording", "order", "status", "subject"),
        cluster=pl.when(pl.col("same_chat").is_null()).then("id").otherwise(pl.col("id").min().over("same_chat")),
    )
    conditions = pl.DataFrame(
        [(*place, game_of(one).seats_differ(one.settings)) for place, one in tables.study.conditions.items()],
        schema={"experiment": pl.String, "condition": pl.String, "roles": pl.Boolean},
        orient="row",
    )
    families = {name: player.family for name, player in tables.study.players.items()}
    seats = trials.join(conditions, on=["experiment", "condition"]).join(tables.seats, on="id", maintain_order="right")
    return seats.with_columns(
        shown_seat=pl.when("roles").then("seat").otherwise(pl.lit("")),
        family=pl.col("player").replace_strict(families, default="", return_dtype=pl.String),
        partner_family=pl.col("partner").replace_strict(families, default="", return_dtype=pl.String),
    )
