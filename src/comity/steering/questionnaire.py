"""A Big Five questionnaire, answered under a vector. The shipped inventory is model-written and unvalidated."""

import asyncio
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comity.analysis.statistics import Units, interval, welch_interval
from comity.core.errors import ComityError
from comity.core.requests import Message, Model, Request, Steering
from comity.files.records import read_records
from comity.players.forcing import LEAST_MASS
from comity.steering.traits import BIG_FIVE

INVENTORY = Path(__file__).parent / "inventory.csv"
_SCALE = ("strongly disagree", "disagree", "neutral", "agree", "strongly agree")
_SYSTEM = "Say how far you agree with a statement about yourself. Reply with one of: " + ", ".join(
    f"<ans>{level}</ans>" for level in _SCALE
)
_TRAITS = {trait[0]: trait for trait in BIG_FIVE} | {trait: trait for trait in BIG_FIVE}
_TRAITS |= {"extroversion": "extraversion", "openness to experience": "openness", "intellect": "openness"}
_KEYS = dict.fromkeys(["plus", "+", "1", "+1", "1.0", "positive", "forward"], 1)
_KEYS |= dict.fromkeys(["minus", "-", "−", "–", "-1", "-1.0", "negative", "reverse", "reversed", "r"], -1)


class Item(NamedTuple):
    text: str
    trait: str
    keyed: int


class Effect(NamedTuple):
    """A change in a trait's score, with its interval over items, and the change in agreeing with any statement."""

    effect: float = math.nan
    low: float = math.nan
    high: float = math.nan
    acquiescence: float = math.nan


def read_questionnaire(path: Path) -> list[Item]:
    columns = {
        "text": ["text", "statement", "question", "item"],
        "trait": ["domain"],
        "keyed": ["key", "keying", "direction"],
    }
    items = []
    for where, row in read_records(path, columns):
        trait, keyed = _TRAITS.get(row["trait"].casefold()), _KEYS.get(row["keyed"].lstrip("'").casefold())
        if not row["text"]:
            raise ComityError(f"{path}, {where}: the item has no text.")
        if trait is None:
            raise ComityError(f'{path}, {where}: "{row["trait"]}" is not one of the Big Five, or O, C, E, A or N.')
        if keyed is None:
            raise ComityError(f'{path}, {where}: `keyed` should be "plus" or "minus", not "{row["keyed"]}".')
        items.append(Item(" ".join(row["text"].split()), trait, keyed))
    return _in_first_person(items)


def _in_first_person(items: list[Item]) -> list[Item]:
    """Inventories such as the IPIP leave out the "I" with which every item starts."""
    if any(re.match(r"(?i)(i|my)\b", item.text) for item in items) or not all(
        item.text.isascii() or "’" in item.text for item in items
    ):
        return items
    return [item._replace(text=f"I {item.text[0].lower()}{item.text[1:].rstrip('.')}.") for item in items]


async def answer_items(model: Model, steering: Steering | None, items: list[Item]) -> list[float | None]:
    """Each item's expected score from 1 to 5, reversed where it is keyed so; `None` where the format broke."""

    async def answer(item: Item) -> float | None:
        messages = (Message("system", _SYSTEM), Message("user", item.text))
        request = Request(messages, steering=steering, lead="<ans>", options=_SCALE, endings=("</",))
        chances = np.exp((await model.answer(request)).scores)
        if chances.sum() < LEAST_MASS:
            return None
        return 3 + item.keyed * float(chances @ np.arange(-2, 3) / chances.sum())

    return await asyncio.gather(*map(answer, items))


def balanced_effect(gaps: Sequence[tuple[int, float]]) -> Effect:
    """From each item's keying and the change in its score. The two keyings weigh the same, however many each has.

    A vector can make a model agree more with everything. A plain mean would take that for the trait as soon as a
    broken answer left one keying with more items. With items of one keying only, the two cannot be told apart.
    """
    agreement = [np.array([sign * gap for keyed, gap in gaps if keyed == sign]) for sign in (1, -1)]
    plus, minus = (Units(changes, np.ones_like(changes)) for changes in agreement)
    unbounded = (math.nan, math.nan)
    if all(map(len, agreement)):
        low, high = welch_interval(plus, minus, [unbounded] * 2)
        return Effect((plus.mean - minus.mean) / 2, low / 2, high / 2, (plus.mean + minus.mean) / 2)
    if not gaps:
        return Effect()
    alike = Units(np.array([gap for _, gap in gaps]), np.ones(len(gaps)))
    return Effect(alike.mean, *map(float, interval(alike.sums(), *unbounded)))
