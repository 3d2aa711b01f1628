"""A matrix game's actions, payoffs and labels, checked against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from comity.core.settings import Payoffs, Settings

_NEUTRAL_LABELS = "JFQZKVWXHM"


class Matrix(NamedTuple):
    """The cooperative action is first."""

    actions: tuple[str, ...]
    payoffs: Payoffs


def symmetric(own: Sequence[Sequence[float]]) -> Payoffs:
    """Both seats' payoffs, from a player's own by its action (row) and its partner's (column)."""
    size = range(len(own))
    return tuple(tuple((float(own[i][j]), float(own[j][i])) for j in size) for i in size)


CLASSICS = {
    "prisoners-dilemma": Matrix(("cooperate", "defect"), symmetric([[1, 5], [0, 3]])),
    "stag-hunt": Matrix(("stag", "hare"), symmetric([[10, 1], [8, 5]])),
    "chicken": Matrix(("swerve", "straight"), symmetric([[0, -1], [1, -1000]])),
}


def with_matrix(classic: Matrix | None, settings: Settings, given: Mapping[str, Any], _: Sequence[str]) -> Settings:
    if not classic and not (given["actions"] and given["payoffs"]):
        raise ValueError('game = "matrix" needs `actions` and `payoffs`')
    actions = classic.actions if classic else tuple(action.lower() for action in given["actions"])
    actions_b = tuple(action.lower() for action in given.get("actions_b") or actions)
    if any(len(set(side)) != len(side) or len(side) < 2 for side in (actions, actions_b)):
        raise ValueError("`actions` needs at least two names, all different")
    own = given["payoffs"]
    payoffs = classic.payoffs if classic and own is None else _payoffs(own, len(actions), len(actions_b))
    if settings.unit == "years" and not given["unit"]:
        (reward, sucker), (temptation, punishment) = ([own for own, _ in row] for row in payoffs)
        if temptation > reward > punishment > sucker:
            raise ValueError(
                "these payoffs are a dilemma only if more is better, and they would be read as years in "
                'prison. Add unit = "points", or unit = "years" if that is what you mean'
            )
    if given["labels"] == "swapped":
        if actions != actions_b or len(actions) != 2:
            raise ValueError('labels = "swapped" needs two actions, the same in both seats')
        return replace(settings, actions=actions, actions_b=actions_b, payoffs=payoffs, swapped=True)
    labels = {"named": (), "neutral": tuple(_NEUTRAL_LABELS[: len(actions)])}.get(str(given["labels"]))
    labels = tuple(given["labels"]) if labels is None else labels
    if given["labels"] != "named" and (
        actions != actions_b or not len({label.casefold() for label in labels}) == len(labels) == len(actions)
    ):
        raise ValueError("`labels` needs a different label for each action, and the same actions in both seats")
    return replace(settings, actions=actions, actions_b=actions_b, payoffs=payoffs, labels=labels)


def _payoffs(rows: list[list[float | list[float]]], height: int, width: int) -> Payoffs:
    if len(rows) != height or any(len(row) != width for row in rows):
        raise ValueError(f"`payoffs` needs {height} rows of {width}: one for each pair of actions")
    own = [[cell for cell in row if not isinstance(cell, list)] for row in rows]
    pairs = [[(cell[0], cell[1]) for cell in row if isinstance(cell, list) and len(cell) == 2] for row in rows]
    if height == width and all(len(row) == width for row in own):
        return symmetric(own)
    if all(len(row) == width for row in pairs):
        return tuple(map(tuple, pairs))
    raise ValueError("`payoffs` needs a number in every cell of a square table, or an [a, b] pair in every cell")
