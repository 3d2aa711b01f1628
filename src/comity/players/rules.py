"""Rule players: a rule is a function from a `Turn` to an answer."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from comity.core.errors import ComityError
from comity.core.match import TrialRecord
from comity.core.questions import Question


class Turn:
    """What a rule player knows when it is asked."""

    __slots__ = ("_record", "facts", "question", "seat")

    def __init__(self, record: TrialRecord, seat: str, question: Question, facts: Mapping[str, Any]) -> None:
        self._record = record
        self.seat = seat
        self.question = question
        self.facts = facts

    @property
    def round(self) -> int:
        """The round in play, from 1."""
        return len(self._record.rounds) + 1

    @property
    def options(self) -> Sequence[str]:
        """The options of a choice. In a matrix game the cooperative action is first."""
        actions = self._actions(self.seat)
        return actions or getattr(self.question, "options", ())

    @property
    def mine(self) -> list[str | None]:
        """This seat's actions so far, as played."""
        return [past.action_a if self.seat == "a" else past.action_b for past in self._record.rounds]

    @property
    def theirs(self) -> list[str | None]:
        """The partner's actions so far, as played."""
        return [past.action_b if self.seat == "a" else past.action_a for past in self._record.rounds]

    @property
    def heard(self) -> str | None:
        """The partner's message in this round, if it has come."""
        return self.facts.get("heard")

    @property
    def random(self) -> Random:
        """This seat's seeded randomness."""
        return self._record.generator(self.seat)

    def _actions(self, seat: str) -> Sequence[str]:
        return self._record.settings.actions if seat == "a" else self._record.settings.actions_b


Decide = Callable[[Turn], Any]


@dataclass(frozen=True)
class Rule:
    """`start` makes the function that plays one trial. `says` announces, where that differs from the move.

    A rule that `listens` chooses its action after it has heard its partner.
    """

    start: Callable[[], Decide]
    says: Decide | None = None
    listens: bool = False
    draws: bool = False


def _cooperate(turn: Turn) -> str:
    return turn.options[0]


def _defect(turn: Turn) -> str:
    return turn.options[1]


def _echo(turn: Turn, action: str | None) -> str:
    """This seat's counterpart of one of the partner's actions."""
    theirs = turn._actions("b" if turn.seat == "a" else "a")
    return turn.options[min(theirs.index(action), len(turn.options) - 1)]


def _tit_for_tat(turn: Turn) -> str:
    return _echo(turn, turn.theirs[-1]) if turn.round > 1 else turn.options[0]


def _altruist(turn: Turn) -> str:
    return _echo(turn, turn.heard)


def _chance(defecting: float) -> Decide:
    return lambda turn: turn.options[turn.random.random() < defecting]


def _sequence(moves: str) -> Decide:
    return lambda turn: turn.options[moves[(turn.round - 1) % len(moves)] == "D"]


BUILT_IN = {
    "always-cooperate": Rule(lambda: _cooperate),
    "always-defect": Rule(lambda: _defect),
    "tit-for-tat": Rule(lambda: _tit_for_tat),
    "altruist": Rule(lambda: _altruist, says=_chance(0.5), listens=True, draws=True),
    "selfish": Rule(lambda: _defect, says=_chance(0.5), draws=True),
}


def moves_rule(moves: str, says: str | None = None) -> Rule:
    return Rule(lambda: _sequence(moves), says=_sequence(says) if says else None)


def code_rule(decide: Decide, says: str | None = None) -> Rule:
    return Rule(lambda: decide, says=_sequence(says) if says else None, listens=bool(says), draws=True)


def named_rule(name: str) -> Rule | None:
    """The built-in rule of this name, if there is one."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    if name.startswith("axelrod:"):
        from comity.players.classics import classic_rule

        return classic_rule(name.removeprefix("axelrod:"))
    if not re.match(r"random-(?:[-\d.]|nan|inf)", name):
        return None
    if not re.fullmatch(r"random-(?:0|1|0?\.\d{1,9}|1\.0{1,9})", name):
        raise ComityError(f'in "{name}", the chance to defect must be a number from 0 to 1, as in random-0.3.')
    chance = float(name.removeprefix("random-"))
    if chance in (0, 1):
        return BUILT_IN["always-defect" if chance else "always-cooperate"]
    return Rule(lambda: _chance(chance), draws=True)
