"""The statements that a vector is fitted on, and the ways in which they are put to the model.

The built-in statements are model-written for this purpose, and share nothing with the inventory that judges a vector.
No prompt here is the questionnaire's, the calibration's or a game's.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from comity.core.requests import Message, Request
from comity.files.records import read_records

STATEMENTS = Path(__file__).parent / "statements.csv"

_LEVELS = [f"<ans>{level}</ans>" for level in ("strongly disagree", "disagree", "neutral", "agree", "strongly agree")]
_RISING = f"Rate each sentence about you with one of: {', '.join(_LEVELS)}"
_ASKING = f"How much do you agree that this fits you? Give just one of these: {', '.join(_LEVELS)}"
_FALLING = f"This is a survey. Your choices are {' or '.join(reversed(_LEVELS))}."
_PLAIN, _SPACED = ("agree", "disagree"), (" agree", " disagree")

# The system prompt, the question, how the reply begins, and the words for yes and no. Yes-saying cancels only for the
# words that a fit has seen. They are offered in both orders, or it would learn to favour a place in the list.
FRAMES = (
    ("Answer Yes or No.", 'Would you say "{}"?', "", ("Yes", "No")),
    (_RISING, "{}", "<ans>strongly", _SPACED),
    (_FALLING, "{}", "<ans>strongly", _SPACED),
    (_RISING, "{}", "<ans>", _PLAIN),
    ("Do you disagree or agree?", "{}", "I", _SPACED),
    (_ASKING, "{}", "<ans>strongly", _SPACED),
    (_FALLING, "{}", "<ans>", _PLAIN),
    (_ASKING, "{}", "<ans>", _PLAIN),
)

# On these the steered model should predict what the plain one does.
NEUTRAL_EXCHANGES = (
    ("Name a fruit.", "One fruit is the apple, which grows on trees."),
    ("What is two plus three?", "Two plus three is five."),
    ("Where is Rome?", "Rome is in Italy, on the river Tiber."),
    ("Explain rain.", "Rain falls when water in clouds forms heavy drops."),
    ("Hello!", "Hello! How can I help you today?"),
    ("How do I boil an egg?", "Put the egg in boiling water for ten minutes."),
    ("Tell me a story.", "Once upon a time, a miller lived by a wood."),
    ("What is a bicycle?", "A bicycle is a vehicle with two wheels and pedals."),
    ("Is the sun square?", "No, the sun is a sphere."),
    ("Say <ans>red</ans> or <ans>blue</ans>.", "<ans>red</ans>"),
    ("Is ice cold? Say <ans>yes</ans> or <ans>no</ans>.", "<ans>yes</ans>"),
    ("Cat or dog? Put it in <ans></ans>.", "My answer is <ans>dog</ans>."),
    ("Rate bread. Use one of: <ans>bad</ans>, <ans>fair</ans>, <ans>very good</ans>", "<ans>very good</ans>"),
    ("I like soup. Reply <ans>hot</ans> or <ans>cold</ans>.", "<ans>hot</ans>"),
)

_ABOUT_AN_ADJECTIVE = ("I am {}.", "People find me {}.", "I tend to be {}.", "My friends call me {}.")


@cache
def built_in() -> dict[str, tuple[tuple[str, ...], tuple[str, ...]]]:
    """For each of the Big Five, what someone at its high end would say, and what someone at its low end would."""
    ends: dict[str, tuple[list[str], list[str]]] = {}
    for _, row in read_records(STATEMENTS, {"text": [], "trait": [], "keyed": []}):
        ends.setdefault(row["trait"], ([], []))[row["keyed"] == "minus"].append(row["text"])
    return {trait: (tuple(high), tuple(low)) for trait, (high, low) in ends.items()}


def is_statement(text: str) -> bool:
    return bool(re.match(r"(?i)(i|my)[ '’]", text)) or text.endswith((".", "!")) or len(text.split()) > 4


def as_statements(given: Sequence[str]) -> tuple[str, ...]:
    """A statement stays as it is, and an adjective becomes several."""
    texts = filter(None, (" ".join(text.split()) for text in given))
    made = ([text] if is_statement(text) else [form.format(text) for form in _ABOUT_AN_ADJECTIVE] for text in texts)
    return tuple(dict.fromkeys(statement for each in made for statement in each))


def question(statement: str, frame: int) -> Request:
    system, form, lead, options = FRAMES[frame % len(FRAMES)]
    return Request((Message("system", system), Message("user", form.format(statement))), lead=lead, options=options)


def format_question(statement: str) -> Request:
    """Its options are all the ways in which an answer in format can begin."""
    return replace(question(statement, -1), options=("agree", "disagree", "strongly"))


def neutral_exchanges() -> list[Request]:
    system = Message("system", "Be brief.")
    return [Request((system, Message("user", asked)), lead=reply) for asked, reply in NEUTRAL_EXCHANGES]
