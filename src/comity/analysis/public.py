"""The raw tables in their public shape, with names in place of ids."""

import json

import polars as pl

from comity.core.tables import Tables


def players(tables: Tables) -> pl.DataFrame:
    rows = [
        {
            "player": name,
            "model": player["model"],
            "family": player["family"] or None,
            "trait": "+".join(player["steer"]) or None,
            "strength": next(iter(player["steer"].values())) if len(player["steer"]) == 1 else None,
            "steer": json.dumps(player["steer"]) if player["steer"] else None,
            "persona": player["persona"] or None,
        }
        for name, player in tables.about.get("players", {}).items()
    ]
    names = ["player", "model", "family", "trait", "strength", "steer", "persona"]
    return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String) | {"strength": pl.Float64})


def trials(tables: Tables) -> pl.DataFrame:
    return tables.trials.select(
        *("trial", "experiment", "condition", "game", "a", "b", "repeat", "wording", "order", "status"),
        *("payoff_a", "payoff_b", "transcript", "note"),
    )


def rounds(tables: Tables) -> pl.DataFrame:
    return _named(tables, tables.rounds, "round").select(
        *("trial", "experiment", "a", "b", "round", "action_a", "action_b", "message_a", "message_b"),
        *("payoff_a", "payoff_b", "condition", "game"),
    )


def decisions(tables: Tables) -> pl.DataFrame:
    return _seated(_named(tables, tables.decisions, "number")).select(
        *("trial", "experiment", "round", "seat", "player", "partner", "question", "value", "status", "reasoning"),
        *(pl.col("cut_short").cast(pl.Boolean), "probabilities", "mass", "condition"),
    )


def utterances(tables: Tables) -> pl.DataFrame:
    return _seated(_named(tables, tables.utterances, "turn")).select(
        "trial", "experiment", "turn", "seat", "player", "partner", "text", "condition"
    )


def labels(tables: Tables) -> pl.DataFrame:
    return _seated(_named(tables, tables.labels, "number")).select(
        *("trial", "experiment", "seat", "player", "task", "number", "subject", "label"),
        *(pl.col("applies", "main").cast(pl.Boolean), "judge"),
    )


def _named(tables: Tables, table: pl.DataFrame, within: str) -> pl.DataFrame:
    names = tables.trials.select("id", "trial", "experiment", "condition", "game", "a", "b").with_row_index("position")
    return table.join(names, on="id").sort("position", within, maintain_order=True)


def _seated(table: pl.DataFrame) -> pl.DataFrame:
    in_a = pl.col("seat") == "a"
    return table.with_columns(
        player=pl.when(in_a).then("a").otherwise("b"), partner=pl.when(in_a).then("b").otherwise("a")
    )
