"""The rule players of any game that asks for amounts: `amount-N` and `match-mean`."""

import math
import re
from collections.abc import Callable
from functools import lru_cache

from comity.core.errors import ComityError
from comity.core.questions import Amount, Text
from comity.core.seats import SEATS
from comity.core.settings import Settings
from comity.players.rules import Rule, Turn

NAMES = ("amount-0", "amount-10", "match-mean")


def find_player(name: str) -> Rule | None:
    if name == "match-mean":
        return _rule(name, _others_mean, "I choose the mean of what the rest of you chose last time.")
    if not re.match(r"amount-[-+\d.]", name):
        return None
    if not re.fullmatch(r"amount--?\d{1,15}", name):
        raise ComityError(f'in "{name}", the amount must be a whole number, as in amount-10.')
    amount = int(name.removeprefix("amount-"))
    return _rule(name, lambda turn, question: amount, f"I always choose {amount}, or the nearest that is allowed.")


def _rule(name: str, wanted: Callable[[Turn, Amount], int], words: str) -> Rule:
    """It tells the truth about itself when asked to speak, and spends nothing on an amount named `punish...`."""

    def decide(turn: Turn) -> int | str:
        question = turn.question
        if isinstance(question, Text):
            return words
        if not isinstance(question, Amount):
            raise ComityError(
                f'"{name}" only chooses amounts, and "{question.name}" is a choice among words. '
                'Use a model, or rule = "file.py:function".'
            )
        amount = 0 if question.name.startswith("punish") else wanted(turn, question)
        return min(max(amount, question.low), question.high)

    return Rule(lambda: decide, _unfit)


def _unfit(settings: Settings) -> str | None:
    return f"only chooses amounts, and {settings.game} asks for none." if settings.actions else None


def _others_mean(turn: Turn, question: Amount) -> int:
    """Of the last round's actions. Where the others have named no number, the middle of the range."""
    actions = turn.history[-1].actions if turn.history else ()
    if actions and not any(actions):
        raise ComityError(
            '"match-mean" follows the amounts of the last round: pass them in `match.round(actions=...)`.'
        )
    numbers, total = _numbers(actions)
    if others := len(numbers) - (turn.seat in numbers):
        return round((total - numbers.get(turn.seat, 0)) / others)
    return (question.low + question.high) // 2


@lru_cache(maxsize=64)
def _numbers(actions: tuple[str | None, ...]) -> tuple[dict[str, float], float]:
    """By seat, and their sum. Every seat of a group asks for the same."""
    numbers = {
        seat: float(action)
        for seat, action in zip(SEATS, actions, strict=False)
        if action and re.fullmatch(r"-?\d+(\.\d+)?", action)
    }
    return numbers, math.fsum(numbers.values())
