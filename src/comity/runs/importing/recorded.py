"""A trial as an importer finds it."""

import unicodedata
from dataclasses import dataclass, field

from comity.core.match import Decision, TrialRecord
from comity.core.settings import Settings
from comity.games.matrix.payoffs import CLASSICS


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
    subject: str | None = None
    record: TrialRecord = field(default_factory=lambda: TrialRecord("", Settings(""), drawn=True))

    def decide(self, seat: str, question: str, value: str | None, reasoning: str = "") -> None:
        status = "invalid" if value is None else "recorded"
        decision = Decision(self.record.number(), self.record.round, seat, question, value, status, reasoning)
        self.record.decisions.append(decision)


class Spellings(dict[str, str]):
    """Names that differ only in letter case, or in how their accents are encoded, are one player's."""

    def first(self, name: str) -> str:
        composed = unicodedata.normalize("NFC", name)
        return self.setdefault(composed.casefold(), composed)


def game_of_action(action: str) -> str | None:
    return next((name for name, matrix in CLASSICS.items() if action in matrix.actions), None)
