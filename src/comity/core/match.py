"""The third seam: a game is `async play(a, b, match)`."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple, Protocol, overload

from comity.core.errors import NoAnswer
from comity.core.keys import seed_of
from comity.core.questions import Amount, Choice, Question, Text
from comity.core.settings import Settings


class Decision(NamedTuple):
    number: int
    round: int
    seat: str
    question: str
    value: str | None
    status: str
    reasoning: str = ""
    cut_short: bool = False
    probabilities: str | None = None
    mass: float | None = None


class Round(NamedTuple):
    round: int
    action_a: str | None
    action_b: str | None
    message_a: str | None
    message_b: str | None
    payoff_a: float | None
    payoff_b: float | None


class Utterance(NamedTuple):
    turn: int
    seat: str
    text: str


class Measure(NamedTuple):
    seat: str
    metric: str
    item: str
    value: float


class Seat(Protocol):
    """One side of a trial. A game asks it questions, and never learns what answers them."""

    @property
    def seat(self) -> str:
        """Which side this is: `a` or `b`."""

    @property
    def is_model(self) -> bool:
        """Whether a model sits here, and not a rule."""

    @overload
    async def ask(self, question: Amount, /, **facts: Any) -> int: ...
    @overload
    async def ask(self, question: Choice | Text, /, **facts: Any) -> str: ...
    async def ask(self, question: Question, /, **facts: Any) -> Any:
        """Ask one question, with the facts that this seat may know. With no answer, the trial ends."""

    async def ask_all(self, questions: Sequence[Question], /, **facts: Any) -> list[Any]:
        """Ask several questions to be answered in one reply."""


@dataclass
class TrialRecord:
    """The state of one trial, which its game and its seats fill in and the store then keeps."""

    key: str
    settings: Settings
    wording: int = 1
    order: int = 1
    rounds: list[Round] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    utterances: list[Utterance] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    # Whether anything was left to chance. If not, a repeat of the trial is a copy of it.
    drawn: bool = False
    _asked: int = 0
    _generators: dict[str, Random] = field(default_factory=dict)

    def generator(self, owner: str) -> Random:
        self.drawn = True
        if owner not in self._generators:
            self._generators[owner] = Random(seed_of(self.key, owner))
        return self._generators[owner]

    @property
    def seed(self) -> str:
        """What its draws follow from."""
        return self.key

    @property
    def round(self) -> int:
        """The round in play, from 1."""
        return len(self.rounds) + 1

    def add(self, decision: Decision, question: Question) -> None:
        self.decisions.append(decision)

    def number(self) -> int:
        """A decision's place in the trial: taken when it is asked, so that it never depends on timing."""
        self._asked += 1
        return self._asked


class Match:
    """A trial in play: where a game gets its settings and its randomness, and records what happens."""

    def __init__(self, play: TrialRecord) -> None:
        self._play = play

    @property
    def rounds(self) -> int:
        """The experiment's `rounds`."""
        return self._play.settings.rounds

    @property
    def params(self) -> Mapping[str, Any]:
        """The experiment's `params` table."""
        return self._play.settings.params

    @property
    def random(self) -> Random:
        """The game's own seeded randomness."""
        return self._play.generator("game")

    def round(
        self,
        *,
        payoffs: tuple[float, float] | None = None,
        actions: tuple[Any, Any] = (None, None),
        messages: tuple[str | None, str | None] = (None, None),
    ) -> None:
        """End a round. Each pair is seat a's, then seat b's."""
        a, b = actions
        paid_a, paid_b = map(_finite, payoffs) if payoffs else (None, None)
        played = None if a is None else str(a), None if b is None else str(b)
        self._play.rounds.append(Round(len(self._play.rounds) + 1, *played, *messages, paid_a, paid_b))

    def measure(self, seat: Seat, item: str = "", /, **metrics: float | None) -> None:
        """Record a value of your own metrics for a seat. `None` is missing; repeated values are averaged."""
        for metric, value in metrics.items():
            if value is not None:
                self._play.measures.append(Measure(seat.seat, metric, item, _finite(value)))

    async def together(self, *asks: Coroutine[Any, Any, Any]) -> list[Any]:
        """Wait for several `ask`s that do not depend on each other. Every answer given is kept."""
        answers = await asyncio.gather(*asks, return_exceptions=True)
        errors = [answer for answer in answers if isinstance(answer, BaseException)]
        if errors:
            # A fault outranks an unreadable answer: the next run must get to finish the other seat's call.
            raise min(errors, key=lambda error: isinstance(error, NoAnswer))
        return answers


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"a payoff or a measure must be a finite number, not {value}")
    return float(value)


Game = Callable[[Seat, Seat, Match], Awaitable[None]]
