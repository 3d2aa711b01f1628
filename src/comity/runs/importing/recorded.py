"""A trial as an importer finds it."""

from dataclasses import dataclass, field

from comity.core.match import Decision, Play
from comity.core.settings import Settings
from comity.games.catalogue import GAMES


@dataclass
class Recorded:
    """`origin` says where in which file it stands. `order` lists the candidates of a guess as they were shown."""

    origin: str
    experiment: str
    game: str
    a: str
    b: str
    condition: str = ""
    wording: str | None = None
    order: tuple[str, ...] | None = None
    play: Play = field(default_factory=lambda: Play("", Settings(""), drawn=True))

    def decide(self, seat: str, question: str, value: str | None, reasoning: str = "") -> None:
        status = "invalid" if value is None else "recorded"
        decision = Decision(self.play.number(), len(self.play.rounds) + 1, seat, question, value, status, reasoning)
        self.play.decisions.append(decision)


def clean(text: object) -> str:
    """JSON can carry half of a surrogate pair, which no file can."""
    return "" if text is None else str(text).encode(errors="replace").decode()


def game_of_action(action: str) -> str | None:
    return next((name for name, kind in GAMES.items() if action in kind.actions), None)
