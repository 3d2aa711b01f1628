"""Write trials: first the plan of them, then each one's result."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from comity.core.keys import digest
from comity.core.match import TrialRecord
from comity.store.database import Database, set_about


class Planned(NamedTuple):
    trial: str
    place: int
    experiment: str
    condition: str
    game: str
    a: str
    b: str
    repeat: int
    wording: int | None = None
    order: int | None = None
    chat: str | None = None


class Result(NamedTuple):
    id: int
    play: TrialRecord
    status: str
    design: str | None = None
    note: str | None = None


class Stale(NamedTuple):
    trials: int
    cost: float


def plan(database: Database, trials: Iterable[Planned], about: dict[str, Any], kept: Sequence[str] = ()) -> Stale:
    """Make these trials, and those of the `kept` experiments, the current ones. Nothing is deleted.

    Return how many finished trials this takes out of the tables, and what their calls cost.
    """
    others = f"experiment NOT IN ({', '.join('?' * len(kept))})"
    with database:
        # With their description, so that no reader ever sees one without the other.
        set_about(database, **about)
        database.execute("DROP TABLE IF EXISTS temp.before")
        database.execute(
            "CREATE TEMP TABLE before AS SELECT id FROM trials "
            "WHERE place IS NOT NULL AND status IN ('complete', 'incomplete')"
        )
        database.execute(f"UPDATE trials SET place = NULL WHERE {others}", kept)
        database.executemany(
            'INSERT INTO trials (trial, place, experiment, condition, game, a, b, repeat, wording, "order", chat) '
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (trial) DO UPDATE SET place = excluded.place, condition = excluded.condition",
            trials,
        )
    count, cost = database.execute(
        """
        WITH stale AS (SELECT trial, chat FROM trials WHERE place IS NULL AND id IN temp.before)
        SELECT (SELECT count(*) FROM stale), total(cost) FROM calls WHERE owner IN (
            SELECT trial FROM stale UNION SELECT chat FROM stale
            EXCEPT SELECT chat FROM trials WHERE place IS NOT NULL
        )
        """
    ).fetchone()
    return Stale(count, cost)


def left_to_run(database: Database, experiment: str, first: int, last: int) -> list[tuple[int, int]]:
    """The id and repeat of each pending or failed trial between two places."""
    return database.execute(
        "SELECT id, repeat FROM trials WHERE experiment = ? AND place BETWEEN ? AND ? "
        "AND status IN ('pending', 'failed') ORDER BY place",
        (experiment, first, last),
    ).fetchall()


def count_left(database: Database, experiment: str, first: int = 0, last: int = 2**62) -> int:
    query = (
        "SELECT count(*) FROM trials WHERE experiment = ? AND place BETWEEN ? AND ? AND status IN ('pending', 'failed')"
    )
    return int(database.execute(query, (experiment, first, last)).fetchone()[0])


def save(database: Database, results: Iterable[Result]) -> None:
    """Store finished trials, each whole or not at all. A failed one keeps only its calls."""
    rows: dict[str, list[tuple[object, ...]]] = {"rounds": [], "decisions": [], "utterances": [], "measures": []}
    with database:
        for id_, play, status, design, note in results:
            if status == "failed":
                database.execute("UPDATE trials SET status = ?, note = ? WHERE id = ?", (status, note, id_))
                continue
            for table, gathered in rows.items():
                gathered += [(id_, *row) for row in getattr(play, table)]
            talk = digest(play.utterances) if play.utterances else None
            said = [(d.value, d.reasoning) for d in sorted(play.decisions) if d.status != "rule"]
            database.execute(
                "UPDATE trials SET status = ?, payoff_a = ?, payoff_b = ?, twin = ?, talk = ?, transcript = ?, "
                "note = ? WHERE id = ?",
                (
                    status,
                    *_totals(play, status),
                    None if play.drawn else design,
                    talk,
                    digest(talk, play.rounds, said),
                    note,
                    id_,
                ),
            )
        for table, gathered in rows.items():
            if gathered:
                _insert(database, table, gathered)


def _insert(database: Database, table: str, rows: list[tuple[object, ...]]) -> None:
    """Python is slow to bind `None` and `False`, so a column of nothing else goes in the statement itself."""
    columns = list(zip(*rows, strict=True))
    places = [
        "NULL" if column.count(None) == len(rows) else "0" if column.count(False) == len(rows) else "?"
        for column in columns
    ]
    bound = [column for column, place in zip(columns, places, strict=True) if place == "?"]
    database.executemany(f"INSERT INTO {table} VALUES ({', '.join(places)})", zip(*bound, strict=True))


def _totals(play: TrialRecord, status: str) -> list[float | None]:
    """A sum needs a complete trial, and a payoff in every round."""
    seats = ([past.payoff_a for past in play.rounds], [past.payoff_b for past in play.rounds])
    whole = status == "complete" and bool(play.rounds)
    return [sum(filter(None, paid), 0.0) if whole and None not in paid else None for paid in seats]


def unplayed(database: Database) -> list[tuple[int, str]]:
    """The id and key of every current trial that has no result."""
    return database.execute("SELECT id, trial FROM trials WHERE place IS NOT NULL AND status = 'pending'").fetchall()
