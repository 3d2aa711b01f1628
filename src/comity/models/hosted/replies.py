"""From the body of an HTTP 200 to a reply, its thought, and what it cost."""

import json
import math
from typing import Any

from comity.core.requests import Reply
from comity.core.text import storable
from comity.models.hosted.faults import Trouble, error_words
from comity.models.hosted.providers import Pricing
from comity.models.thought import split_thought


def read_reply(body: str, price: Pricing | None) -> Reply | Trouble:
    """A failure inside a 200 is a fault of transport, never a reply."""
    try:
        data = json.loads(body)
        choice = data["choices"][0]
        finish = str(choice.get("finish_reason") or "stop")
        if data.get("error") or choice.get("error") or finish == "error":
            return Trouble("retry", error_words(json.dumps(data if data.get("error") else choice)))
        filtered = finish.startswith("content_filter") or finish == "refusal"
        message = (choice.get("message") or {}) if filtered else choice["message"]
        thought, text = split_thought(_text(message.get("content")))
        thought = _text(message.get("reasoning") or message.get("reasoning_content")) or thought
        refusal = _text(message.get("refusal"))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return Trouble("retry", f"the server sent no reply: {error_words(body)}")
    if filtered or refusal:
        text, finish = refusal or f"{finish}: {text}".strip(": "), "refused"
    details = {
        ours: data[theirs] for ours, theirs in (("served", "model"), ("provider", "provider")) if data.get(theirs)
    }
    usage = data["usage"] if isinstance(data.get("usage"), dict) else {}
    tokens_in, tokens_out = _tokens(usage)
    cost = _reported_cost(usage)
    if cost is None and price and tokens_in is not None and tokens_out is not None:
        cost = price(tokens_in, tokens_out)
    return Reply(text, finish, thought, (), tokens_in, tokens_out, cost, details)


def _text(content: Any) -> str:
    if isinstance(content, list):
        content = "".join(part.get("text") or "" for part in content if part.get("type", "text") == "text")
    return storable(content) if isinstance(content, str) else ""


def _amount(value: Any) -> float | None:
    return value if isinstance(value, int | float) and math.isfinite(value) and value >= 0 else None


def _tokens(usage: dict[str, Any]) -> tuple[int | None, int | None]:
    prompt, completion, total = (_amount(usage.get(f"{key}_tokens")) for key in ("prompt", "completion", "total"))
    if prompt is not None and total is not None:
        # Gemini bills thought and leaves it out of completion_tokens.
        completion = max(completion or 0, total - prompt)
    return None if prompt is None else int(prompt), None if completion is None else int(completion)


def _reported_cost(usage: dict[str, Any]) -> float | None:
    cost = _amount(usage.get("cost"))
    if cost is None or not usage.get("is_byok"):
        return cost
    # With the user's own provider key, OpenRouter's cost is only its fee.
    upstream = _amount((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    return None if upstream is None else cost + upstream
