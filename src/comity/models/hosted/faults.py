"""What an error from a server means: wait, change the request, give up on it, or give up on the model."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

_SPENT_QUOTA = re.compile(
    r"insufficient[_ ](?:quota|credit|balance|funds)|per[-_ ]?day|daily|monthly|spend(?:ing)? (?:limit|cap)",
    re.I,
)
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|not (?:permitted|allowed|enabled)|deprecated|"
    r"only the default|cannot find field|unexpected|may only be",
    re.I,
)
_WANTS_USER_TURNS = re.compile(
    r"at least one (?:\w+ )?message|contents is not specified|must alternate|first message must|"
    r"system role|developer instruction is not enabled|no user (?:query|message)",
    re.I,
)
# A wait longer than this is a spent quota by another name.
_LONGEST_WAIT = 600.0


@dataclass(frozen=True)
class Trouble:
    kind: Literal["retry", "stop", "refused"]
    words: str
    status: int = 0
    wait: float = 0.0


def diagnose(status: int, body: str, headers: Mapping[str, str]) -> Trouble:
    words = f"HTTP {status}: {error_words(body)}"
    wait = _asked_wait(body, headers)
    if status == 429:
        spent = _SPENT_QUOTA.search(body) or (not wait and "exceeded your current quota" in body)
        return Trouble("stop" if spent or wait > _LONGEST_WAIT else "retry", words, status, wait)
    if status in (408, 409) or status >= 500 or (status == 402 and "in_flight_budget_exhausted" in body):
        return Trouble("retry", words, status, min(wait, _LONGEST_WAIT))
    if status in (400, 403, 413, 422):
        return Trouble("refused", words, status)
    hint = {401: "Check the key.", 402: "Add credit.", 404: "Check `id` and `base_url`: the model may be retired."}
    return Trouble("stop", f"{words} {hint.get(status, '')}".strip(), status)


def error_words(body: str) -> str:
    """The server's own message. Gemini wraps it in an array, and OpenRouter adds its provider's."""
    try:
        error: Any = json.loads(body)
    except (ValueError, RecursionError):
        return " ".join(body.split())[:500] or "(no body)"
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict):
        error = error.get("error", error)
    if isinstance(error, dict):
        raw = metadata.get("raw") if isinstance(metadata := error.get("metadata"), dict) else None
        error = f"{error.get('message') or error.get('detail') or error} {raw or ''}"
    return str(error).strip()[:500]


def adaptation(words: str, sent: Mapping[str, Any]) -> str | None:
    """The setting that a refusal objects to, if it is one that we can do without."""
    if "max_tokens" in sent and "max_completion_tokens" in words and _UNSUPPORTED.search(words):
        return "max_tokens"
    for setting in ("temperature", "seed"):
        if setting in sent and re.search(rf"\b{setting}\b", words, re.I) and _UNSUPPORTED.search(words):
            return setting
    return "roles" if _WANTS_USER_TURNS.search(words) else None


def _asked_wait(body: str, headers: Mapping[str, str]) -> float:
    if after := headers.get("retry-after"):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", after.strip()):
            return float(after)
        with suppress(ValueError):
            return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
    delay = re.search(r'"retryDelay"\s*:\s*"(\d{1,9}(?:\.\d+)?)s"', body)
    return float(delay[1]) if delay else 0.0
