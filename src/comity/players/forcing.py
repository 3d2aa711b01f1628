"""Draw an answer from a local model's own probabilities, when it has not written a readable one."""

import math
import random
from dataclasses import dataclass

from comity.core.questions import Amount, Choice

# With less than this on all the options together, the model was not about to answer, so none is drawn.
LEAST_MASS = 0.5


@dataclass(frozen=True)
class Ballot:
    """The spellings to score after `opening`, and the value that each stands for."""

    opening: str
    closing: str
    endings: tuple[str, ...]
    values: dict[str, str | int]

    def probabilities(self, scores: tuple[float, ...]) -> dict[str | int, float]:
        found = dict.fromkeys(self.values.values(), 0.0)
        for value, score in zip(self.values.values(), scores, strict=True):
            found[value] += math.exp(score)
        return found

    def written(self, value: str | int) -> str:
        """How the answer reads in the reply, for the next question to see."""
        return next(spelling for spelling, meant in self.values.items() if meant == value) + self.closing


def ballot_for(question: Choice | Amount) -> Ballot:
    """Each option is scored through its closing delimiter, since `5` also begins `50`."""
    if isinstance(question, Amount):
        amounts = range(question.low, question.high + 1)
        return Ballot(f'{{"{question.name}": ', "}", ("}", "}\n", ",", "\n", " }"), {str(n): n for n in amounts})
    values: dict[str, str | int] = dict(zip(question.shown, question.options, strict=True))
    if question.tag:
        return Ballot(f"<{question.tag}>", f"</{question.tag}>", ("</",), values)
    values = values | {label.capitalize(): value for label, value in values.items()}
    return Ballot(f'{{"{question.name}": "', '"}', ('"', '"}', '"}\n', '",', '",\n', '"\n'), values)


def draw(probabilities: dict[str | int, float], temperature: float, seed: int) -> str | int:
    best = max(probabilities, key=probabilities.__getitem__)
    if temperature == 0:
        return best
    weights = [(p / probabilities[best]) ** (1 / temperature) for p in probabilities.values()]
    return random.Random(seed).choices(list(probabilities), weights)[0]
