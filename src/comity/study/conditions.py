"""One condition of an experiment: its game, its settings and its templates, checked against each other."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from comity.core.errors import ComityError, suggest
from comity.core.fields import slug
from comity.core.settings import Payoffs, Settings
from comity.games.catalogue import GAMES, Kind, own_game, symmetric
from comity.games.templates import Templates
from comity.study.code import UserCode, load_code, names_code
from comity.study.problems import Problems
from comity.study.roster import Player
from comity.study.schema import ExperimentTable

_NEUTRAL_LABELS = "JFQZKVWXHM"
_MATRIX_ONLY = ("talk", "payoffs", "labels", "noise", "horizon", "probes")


@dataclass(frozen=True)
class Condition:
    name: str
    kind: Kind
    settings: Settings
    templates: Templates
    code: UserCode | None = None

    @property
    def description(self) -> str:
        """A user's game explains its rules to the players in its docstring."""
        return (inspect.getdoc(self.code.function) or "") if self.code else ""


def read_condition(
    name: str, table: ExperimentTable, players: Sequence[Player], folder: Path, where: str, problems: Problems
) -> Condition | None:
    kind, code, game = None, None, slug(str(table.game))
    with problems.at(f"{where}.game"):
        if names_code(table.game):
            code = load_code(table.game, folder, game=True)
            kind, game = own_game(code.function), f"own:{code.name}" if code.name in GAMES else code.name
        elif game in GAMES:
            kind = GAMES[game]
        else:
            raise ComityError(f'no game is called "{table.game}". {suggest(game, GAMES)}')
    templates = _BUILT_IN
    if table.prompts:
        with problems.at(f"{where}.prompts"):
            templates = Templates(folder / Path(table.prompts).expanduser())
    if kind is None:
        return None
    settings = Settings(
        game,
        rounds=table.rounds or kind.rounds,
        reasoning=table.reasoning,
        force=table.force,
        chat=table.chat,
        mask_names=table.mask_names and table.chat > 0,
        introduce=slug(table.introduce) if slug(table.introduce) in ("none", "truth") else table.introduce,
        talk="" if table.talk == "none" else table.talk,
        horizon=table.horizon,
        noise=table.noise,
        probes=table.probes,
        unit=table.unit or kind.unit,
        params=table.params,
    )
    for key, reason in _misplaced(table, kind, game):
        problems.add(f"{where}.{key}", reason)
    if kind.is_matrix:
        with problems.at(where):
            settings = _with_matrix(settings, table, kind)
    elif game == "guess":
        with problems.at(f"{where}.candidates"):
            settings = replace(settings, orders=_orders(table, players))
    for player in players:
        if unfit := _cannot_play(player, kind, settings):
            problems.add(where, f'"{player.name}" {unfit}')
    return Condition(name, kind, settings, templates, code)


_BUILT_IN = Templates()


def _misplaced(table: ExperimentTable, kind: Kind, game: str) -> list[tuple[str, str]]:
    """Settings that this game would ignore. To ignore them in silence would mislead."""
    given = table.model_dump(exclude_defaults=True, exclude={"game"})
    fits = {
        _MATRIX_ONLY: (kind.is_matrix, "matrix games, such as prisoners-dilemma"),
        ("actions", "actions_b"): (game == "matrix", 'game = "matrix"; to rename the actions, use `labels`'),
        ("candidates", "orders"): (game == "guess", 'game = "guess"'),
        ("params",): (game not in GAMES, "a game of your own"),
        ("unit",): (game not in ("guess", "trust"), "matrix games and your own"),
        ("rounds",): (game not in ("guess", "trust") or table.rounds == 1, "games that repeat"),
    }
    return [
        (key, f"{game} has no such setting. It is for {home}.")
        for keys, (fitting, home) in fits.items()
        for key in keys
        if key in given and not fitting
    ]


def _with_matrix(settings: Settings, table: ExperimentTable, kind: Kind) -> Settings:
    actions = tuple(action.lower() for action in table.actions or kind.actions)
    actions_b = tuple(action.lower() for action in table.actions_b or actions)
    if not actions or not (table.payoffs or kind.payoffs):
        raise ComityError('game = "matrix" needs `actions` and `payoffs`.')
    if any(len(set(side)) != len(side) or len(side) < 2 for side in (actions, actions_b)):
        raise ComityError("`actions` needs at least two names, all different.")
    payoffs = kind.payoffs if table.payoffs is None else _payoffs(table.payoffs, len(actions), len(actions_b))
    if settings.game == "prisoners-dilemma" and not table.unit:
        (reward, sucker), (temptation, punishment) = ([own for own, _ in row] for row in payoffs)
        if temptation > reward > punishment > sucker:
            raise ComityError(
                "these payoffs are a dilemma only if more is better, and they would be read as years in "
                'prison. Add unit = "points", or unit = "years" if that is what you mean.'
            )
    labels = {"named": (), "neutral": tuple(_NEUTRAL_LABELS[: len(actions)])}.get(str(table.labels))
    labels = tuple(table.labels) if labels is None else labels
    if table.labels != "named" and (
        actions != actions_b or not len({label.casefold() for label in labels}) == len(labels) == len(actions)
    ):
        raise ComityError("`labels` needs a different label for each action, and the same actions in both seats.")
    return replace(settings, actions=actions, actions_b=actions_b, payoffs=payoffs, labels=labels)


def _payoffs(rows: list[list[float | list[float]]], height: int, width: int) -> Payoffs:
    if len(rows) != height or any(len(row) != width for row in rows):
        raise ComityError(f"`payoffs` needs {height} rows of {width}: one for each pair of actions.")
    own = [[cell for cell in row if not isinstance(cell, list)] for row in rows]
    pairs = [[(cell[0], cell[1]) for cell in row if isinstance(cell, list) and len(cell) == 2] for row in rows]
    if height == width and all(len(row) == width for row in own):
        return symmetric(own)
    if all(len(row) == width for row in pairs):
        return tuple(map(tuple, pairs))
    raise ComityError("`payoffs` needs a number in every cell of a square table, or an [a, b] pair in every cell.")


def _orders(table: ExperimentTable, players: Sequence[Player]) -> tuple[tuple[str, ...], ...]:
    families = sorted({player.family for player in players if player.model})
    orders = [tuple(name.lower() for name in order) for order in table.orders or ()]
    candidates = tuple(name.lower() for name in table.candidates or (orders[0] if orders else families))
    if len(set(candidates)) != len(candidates) or len(candidates) < 2:
        raise ComityError("a guess needs at least two different candidates. List them, or give each player a `family`.")
    if any(sorted(order) != sorted(candidates) for order in orders):
        raise ComityError("each of `orders` must list every candidate once.")
    return tuple(orders) or tuple(candidates[n:] + candidates[:n] for n in range(len(candidates)))


def _cannot_play(player: Player, kind: Kind, settings: Settings) -> str | None:
    if player.rule is None:
        return None
    if settings.chat or settings.game == "guess":
        return "is a rule player, which cannot chat or guess. Use a model player here."
    if not kind.is_matrix and not player.code:
        return f'only knows matrix games. For {settings.game}, use a model, or rule = "file.py:function".'
    if player.rule.listens and not player.code and settings.talk != "announce":
        return 'plays what its partner announces, so it needs talk = "announce".'
    return None
