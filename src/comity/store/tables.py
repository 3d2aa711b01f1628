"""Read the store into data frames."""

from typing import Any

import polars as pl

from comity.core.seats import partners_of
from comity.core.tables import Tables
from comity.store.database import Database, read_description

_CHUNK = 50_000
_INTEGERS = "id place repeat wording order round number turn input_tokens output_tokens reused_tokens"
_TYPES: dict[str, Any] = (
    dict.fromkeys(_INTEGERS.split(), pl.Int64)
    | dict.fromkeys(["payoff", "mass", "cost"], pl.Float64)
    | dict.fromkeys(["cut_short", "applies", "main"], pl.Int8)
)
_CURRENT = "id IN (SELECT id FROM trials WHERE place IS NOT NULL)"
# A chat's calls are listed once, under the first current trial that has that chat.
_CALLS = """
    WITH owners AS MATERIALIZED (
        SELECT trial AS owner, trial FROM trials WHERE place IS NOT NULL
        UNION ALL SELECT chat, min(trial) FROM trials WHERE place IS NOT NULL AND chat IS NOT NULL GROUP BY chat
    )
    SELECT {}, owners.trial IS NOT NULL OR purpose IN ('check', 'judge') AS current
    FROM calls LEFT JOIN owners USING (owner) ORDER BY calls.rowid
"""
_USAGE = "player, model, purpose, finish_reason, input_tokens, output_tokens, cost, " + ", ".join(
    f"json_extract(details, '$.{key}') AS {key}" for key in ("reused_tokens", "served", "provider", "notes")
)


def read_tables(database: Database) -> Tables:
    def current(name: str, **types: Any) -> pl.DataFrame:
        return _frame(database, f"SELECT * FROM {name} WHERE {_CURRENT}", **types)

    study = read_description(database)
    position = {name: number for number, name in enumerate(study.experiments)}
    trials = _frame(database, "SELECT * FROM trials WHERE place IS NOT NULL")
    return Tables(
        study,
        trials.sort(pl.col("experiment").replace_strict(position, default=0, return_dtype=pl.Int64), "place"),
        _with_partners(current("seats")),
        current("moves"),
        current("decisions"),
        current("utterances"),
        current("measures", value=pl.Float64),
        current("labels"),
        _frame(database, _CALLS.format(_USAGE), current=pl.Int8),
    )


def _with_partners(seats: pl.DataFrame) -> pl.DataFrame:
    """In the seats' order, each with its `partner`."""
    seats = seats.sort("id", pl.col("seat").str.len_bytes(), "seat")
    lineups = [
        tuple(players) for players in seats.group_by("id", maintain_order=True).agg("player")["player"].to_list()
    ]
    partners = {lineup: partners_of(lineup) for lineup in set(lineups)}
    return seats.with_columns(partner=pl.Series([one for each in lineups for one in partners[each]], dtype=pl.String))


def read_calls(database: Database) -> pl.DataFrame:
    """The `calls` table, with the replies, which the analysis has no need to hold."""
    columns = (
        "owners.trial, player, model, purpose, reply, finish_reason, input_tokens, output_tokens, cost, "
        "seat, thought, scores, details, call"
    )
    return _frame(database, _CALLS.format(columns), current=pl.Int8).filter(pl.col("current") == 1).drop("current")


def _frame(database: Database, query: str, **types: Any) -> pl.DataFrame:
    cursor = database.execute(query)
    schema = {name: (_TYPES | types).get(name, pl.String) for name, *_ in cursor.description}
    chunks = [pl.DataFrame(schema=schema)]
    # Fewer rows at a time where they may be long.
    size = _CHUNK // 10 if {"text", "reply"} & set(schema) else _CHUNK
    while rows := cursor.fetchmany(size):
        chunks.append(pl.DataFrame(dict(zip(schema, zip(*rows, strict=True), strict=True)), schema=schema))
    return pl.concat(chunks)
