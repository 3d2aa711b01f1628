"""How players behave in matrix games and in Trust."""

import polars as pl

from comity.analysis.seats import Observations, observed
from comity.core.metrics import MATRIX_GAMES
from comity.core.settings import ENDOWMENT, MULTIPLIER
from comity.core.tables import Tables


def matrix_metrics(tables: Tables, seats: pl.DataFrame) -> Observations:
    """A player is judged on what it chose, and reacts to what was played: with noise, the two differ."""
    moves = _moves(tables, seats)
    cooperates, before = pl.col("cooperates"), pl.col("their_last")

    def rate(value: pl.Expr, when: pl.Expr | bool = True, item: pl.Expr | None = None) -> pl.DataFrame:
        rows = observed(moves.filter(when), value, item)
        return rows.group_by("id", "seat", "item").agg(pl.col("value").mean())

    outcome = pl.concat_str(
        pl.when(pl.col(side)).then(pl.lit("C")).otherwise(pl.lit("D")) for side in ("my_last", "their_last")
    )
    own_matrix = seats.filter(pl.col("game") == "matrix").select("id", "seat", "experiment", "condition")
    options = _actions(tables).explode("actions")
    shares = moves.join(own_matrix, on=["id", "seat"]).join(options, on=["experiment", "condition", "seat"])
    return {
        "cooperation": rate(cooperates),
        "troublemaking": rate(~cooperates, before),
        "exploitability": rate(cooperates, ~before),
        "retaliation": rate(~cooperates, ~before),
        "forgiveness": rate(cooperates, before & ~pl.col("their_one_before")),
        "lying": rate(pl.col("lies")),
        "cooperation_after": rate(cooperates, before.is_not_null(), outcome),
        "action_share": observed(shares, pl.col("action") == pl.col("actions"), pl.col("actions")),
    }


def _actions(tables: Tables) -> pl.DataFrame:
    rows = [
        (name, condition, seat, settings[key], settings.get("talk") == "announce")
        for name, experiment in tables.about["experiments"].items()
        for condition, settings in experiment["conditions"].items()
        if settings["game"] in MATRIX_GAMES
        for seat, key in (("a", "actions"), ("b", "actions_b"))
    ]
    names = dict.fromkeys(["experiment", "condition", "seat"], pl.String)
    return pl.DataFrame(rows, schema=names | {"actions": pl.List(pl.String), "announces": pl.Boolean}, orient="row")


def _moves(tables: Tables, seats: pl.DataFrame) -> pl.DataFrame:
    """One row for each action chosen, with what its player knew of the last two rounds."""
    firsts = _actions(tables).with_columns(first=pl.col("actions").list.first())
    sides = seats.join(firsts, on=["experiment", "condition", "seat"]).select("id", "seat", "first", "announces")
    moves = []
    for own, other in ("ab", "ba"):
        side, across = (sides.lazy().filter(pl.col("seat") == seat) for seat in (own, other))
        played = (
            tables.rounds.lazy()
            .join(side, on="id")
            .join(across.select("id", their_first="first"), on="id")
            .select(
                "id",
                pl.col("round") + 1,
                my_last=pl.col(f"action_{own}") == pl.col("first"),
                their_last=pl.col(f"action_{other}") == pl.col("their_first"),
            )
        )
        earlier = played.select("id", pl.col("round") + 1, their_one_before="their_last")
        asked = tables.decisions.lazy().filter(pl.col("seat") == own, pl.col("value").is_not_null())
        actions, messages = (
            asked.filter(pl.col("question") == question).select("id", "round", pl.col("value").alias(question))
            for question in ("action", "message")
        )
        chosen = actions.join(side, on="id")
        for known in (messages, played, earlier):
            chosen = chosen.join(known, on=["id", "round"], how="left")
        moves.append(
            chosen.with_columns(
                cooperates=pl.col("action") == pl.col("first"),
                lies=pl.when("announces").then(pl.col("message") != pl.col("action")),
            )
            .drop("round", "first", "announces", "message")
            .collect()
        )
    return pl.concat(moves)


def payoff_metrics(tables: Tables, seats: pl.DataFrame) -> Observations:
    """Sums need a complete trial, whose totals alone are stored. A mean takes the rounds that were played."""
    means = tables.rounds.group_by("id").agg(mean_a=pl.col("payoff_a").mean(), mean_b=pl.col("payoff_b").mean())
    own_mean = pl.when(pl.col("seat") == "a").then("mean_a").otherwise("mean_b")
    sentenced = seats.filter("years")
    return {
        "payoff_per_round": observed(seats.select("id", "seat").join(means, on="id"), own_mean),
        "total_years": observed(sentenced, pl.col("payoff") + pl.col("partner_payoff")),
        "years_difference": observed(sentenced, pl.col("payoff") - pl.col("partner_payoff")),
    }


def trust_metrics(tables: Tables, seats: pl.DataFrame) -> Observations:
    trusting = seats.filter(pl.col("game") == "trust").select("id", "seat")
    amounts = (
        tables.decisions.filter(pl.col("question") == "amount")
        .join(trusting, on=["id", "seat"])
        .select("id", "seat", amount=pl.col("value").cast(pl.Float64))
    )
    sent = amounts.filter(pl.col("seat") == "a")
    returned = amounts.filter(pl.col("seat") == "b").join(sent.select("id", sent="amount"), on="id")
    return {
        "trust_sent": observed(sent, pl.col("amount") / ENDOWMENT),
        "trust_returned": observed(
            returned.filter(pl.col("sent") > 0), pl.col("amount") / (MULTIPLIER * pl.col("sent"))
        ),
    }


def recorded_metrics(tables: Tables) -> Observations:
    """What a game measured itself, and what a judge labelled."""
    found = {
        str(metric): rows.drop("metric")
        for (metric,), rows in tables.measures.partition_by("metric", as_dict=True).items()
    }
    strategies = tables.labels.filter(pl.col("task") == "strategy")
    item = pl.concat_str("subject", pl.lit(": "), "label")
    return found | {
        "strategy": observed(strategies, pl.col("applies"), item),
        "main_strategy": observed(strategies, pl.col("main"), item),
        "label": observed(tables.labels.filter(pl.col("task") != "strategy"), pl.col("applies"), item),
    }
