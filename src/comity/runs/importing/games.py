"""Recorded games as a table: one row a round."""

import re
from collections.abc import Mapping
from pathlib import Path

from comity.core.errors import ComityError, suggest
from comity.core.match import Round
from comity.files.records import Record, plain, read_records
from comity.games.catalogue import GAMES
from comity.games.matrix.payoffs import CLASSICS
from comity.runs.importing.recorded import Recorded, Spellings, game_of_action

_REQUIRED = ("a", "b", "round", "action_a", "action_b")
_GROUPING = ("experiment", "condition", "session", "subject", "trial")
_OPTIONAL = (*_GROUPING, "message_a", "message_b", "payoff_a", "payoff_b", "game")
_ACTIONS = [action for matrix in CLASSICS.values() for action in matrix.actions]
_LABELS = {"c": "cooperate", "d": "defect"} | {action: action for action in _ACTIONS}


def check_mappings(columns: Mapping[str, str], values: Mapping[str, str]) -> None:
    for ours in columns:
        if ours not in (*_REQUIRED, *_OPTIONAL):
            known = suggest(ours, (*_REQUIRED, *_OPTIONAL))
            raise ComityError(f'--column takes OURS=THEIRS, and no column of ours is called "{ours}". {known}')
    for ours in values.values():
        if ours.casefold() not in _LABELS:
            raise ComityError(f'--value takes THEIRS=OURS, and no action is called "{ours}". {suggest(ours, _ACTIONS)}')


def read_games(path: Path, columns: Mapping[str, str], values: Mapping[str, str]) -> list[Recorded]:
    required, optional = (
        {name: [columns[name]] if name in columns else [] for name in names}
        for names in ((*_REQUIRED, *columns), _OPTIONAL)
    )
    try:
        records = read_records(path, required, optional)
    except ComityError as error:
        hint = " Map yours with --column OURS=THEIRS." if "no column" in str(error) else ""
        raise ComityError(f"{error}{hint}") from None
    labels = _LABELS | {theirs.strip().casefold(): _LABELS[ours.casefold()] for theirs, ours in values.items()}
    spellings = Spellings()
    for where, row in records:
        row |= {name: re.sub(r"^'(?=\s*[=+\-@])", "", cell) for name, cell in row.items()}
        if not row["a"] or not row["b"]:
            raise ComityError(f"{path}, {where}: a player's name is missing.")
        row |= {seat: spellings.first(row[seat]) for seat in "ab"}
        row["round"] = _number(row["round"], f"{path}, {where}", "round")
        if row["round"] is None:
            raise ComityError(f"{path}, {where}: the round is missing.")
    return [_trial(rows, path, labels) for rows in _split(records)]


def _split(records: list[Record]) -> list[list[Record]]:
    """With no `trial` column, a pair's next trial starts when its `round` starts again."""
    trials: list[list[Record]] = []
    current: dict[tuple[str | None, ...], list[Record]] = {}
    for where, row in records:
        key = tuple(row.get(name) for name in (*_GROUPING, "a", "b"))
        if key not in current or (not row.get("trial") and row["round"] <= current[key][-1][1]["round"]):
            current[key] = []
            trials.append(current[key])
        current[key].append((where, row))
    return [sorted(rows, key=lambda record: record[1]["round"]) for rows in trials]


def _trial(rows: list[Record], path: Path, labels: dict[str, str]) -> Recorded:
    where, first = rows[0]
    game = first.get("game", "").lower()
    if game not in GAMES or game == "matrix":
        # Of any other game we cannot know which action cooperates, so only its rounds and payoffs are kept.
        game = "recorded" if game else game_of_action(labels.get(first["action_a"].casefold(), "")) or ""
    experiment = first.get("experiment") or path.stem
    trial = Recorded(f"{path.name}, {where}", experiment, game, first["a"], first["b"], first.get("condition", ""))
    if first.get("subject"):
        trial.subject = "/".join(filter(None, (first.get("session"), first["subject"])))
    start = min(first["round"], 1)
    for number, (where, row) in enumerate(rows, 1):
        place = f"{path}, {where}"
        if row["round"] != start + number - 1:
            raise ComityError(
                f"{place}: round {row['round']:g} of {row['a']} with {row['b']} comes where round "
                f"{start + number - 1:g} should. Rows must be in the order played, or have a `trial` column."
            )
        actions = [_action(row[f"action_{seat}"], game, labels, place) for seat in "ab"]
        said = [row.get(f"message_{seat}") or None for seat in "ab"]
        messages = [labels.get(message.casefold(), message) if message else None for message in said]
        for seat, message, action in zip("ab", messages, actions, strict=True):
            if message:
                trial.decide(seat, "message", message)
            if action:
                trial.decide(seat, "amount" if game == "trust" else "action", action)
        paid = [_number(row.get(f"payoff_{seat}", ""), place, "payoff") for seat in "ab"]
        trial.record.rounds.append(Round(tuple(actions), tuple(messages), tuple(paid)))
    return trial


def _action(label: str, game: str, labels: dict[str, str], place: str) -> str | None:
    if game == "trust":
        return None if (amount := _number(label, place, "amount")) is None else f"{amount:g}"
    if game == "recorded":
        return label or None
    action = labels.get(label.casefold())
    if action is None or game_of_action(action) != game:
        what = f'"{label}" is not an action of this game' if label else "an action is missing"
        raise ComityError(
            f"{place}: {what}. Say what a label means with, for example, --value {label or 'J'}=cooperate."
        )
    return action


def _number(cell: str, place: str, what: str) -> float | None:
    if plain(cell) in ("", "na", "nan", "null", "none"):
        return None
    written = cell.replace("−", "-").lstrip("'")
    # A comma before exactly three digits may be a decimal point or may mark thousands.
    if not re.fullmatch(r"[+-]?(\d{1,15}(\.\d*|,\d{1,2}|,\d{4,})?|\.\d+)([eE][+-]?\d{1,2})?", written):
        raise ComityError(f'{place}: the {what} "{cell}" is not a plain number, such as 3 or 2.5.')
    return float(written.replace(",", "."))
