"""A Big Five questionnaire, answered under a vector. The shipped inventory is model-written and unvalidated."""

import asyncio
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comity.core.errors import ComityError
from comity.core.requests import Message, Model, Request, Steering
from comity.core.sheets import read_records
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
