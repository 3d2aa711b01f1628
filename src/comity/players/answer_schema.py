"""The JSON Schema of a bare answer, for servers that can hold a model to one."""

from collections.abc import Sequence
from typing import Any

from comity.core.questions import Amount, Choice


def answer_schema(questions: Sequence[Choice | Amount]) -> dict[str, Any]:
    """Strict structured output wants every key required, and no others allowed."""
    properties = {
        question.name: {"type": "integer", "minimum": question.low, "maximum": question.high}
        if isinstance(question, Amount)
        else {"type": "string", "enum": list(question.shown)}
        for question in questions
    }
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
