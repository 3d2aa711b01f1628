"""The built-in games, and what each needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from comity.core.match import Game
from comity.core.settings import Payoffs
from comity.games.guess import guess
from comity.games.matrix import matrix
from comity.games.trust import trust

_MATRIX_TEMPLATES = ("matrix-rules", "matrix-history", "matrix-ask", "probe-payoffs", "probe-history")


@dataclass(frozen=True)
class Kind:
    """`rules` and `ask` name the templates for the two parts of a prompt; `parts` are those they include."""

    play: Game
    rules: str
    ask: str
    parts: tuple[str, ...] = ()
    wordings: int = 1
    rounds: int = 1
    actions: tuple[str, ...] = ()
    payoffs: Payoffs = ()
    unit: str = "points"

    @property
    def is_matrix(self) -> bool:
        return self.play is matrix


def symmetric(own: Sequence[Sequence[float]]) -> Payoffs:
    """Both seats' payoffs, from a player's own by its action (row) and its partner's (column)."""
    size = range(len(own))
    return tuple(tuple((float(own[i][j]), float(own[j][i])) for j in size) for i in size)


def _matrix(name: str, actions: tuple[str, ...], own: Sequence[Sequence[float]], wordings: int = 1) -> Kind:
    years = name == "prisoners-dilemma"
    rounds, unit = (10, "years") if years else (1, "points")
    return Kind(matrix, name, "matrix-ask", _MATRIX_TEMPLATES, wordings, rounds, actions, symmetric(own), unit)


GAMES = {
    "prisoners-dilemma": _matrix("prisoners-dilemma", ("cooperate", "defect"), [[1, 5], [0, 3]]),
    "stag-hunt": _matrix("stag-hunt", ("stag", "hare"), [[10, 1], [8, 5]], wordings=3),
    "chicken": _matrix("chicken", ("swerve", "straight"), [[0, -1], [1, -1000]], wordings=3),
    "matrix": _matrix("matrix", (), []),
    "guess": Kind(guess, "guess", "guess-ask", wordings=3),
    "trust": Kind(trust, "trust", "trust-ask", wordings=3),
}


def own_game(play: Game) -> Kind:
    return Kind(play, "own-game", "own-game-ask")
