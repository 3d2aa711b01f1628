"""Each provider's address, key and quirks, as data in one place."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

from comity.core.errors import ComityError

Pricing = Callable[[float, float], float]
"""From tokens in and out to dollars."""


@dataclass(frozen=True)
class Provider:
    """`plugins` are sent with every request. One that `cuts_prompts` may drop the start of a long one in silence."""

    base_url: str | None
    key_env: str | None = None
    plugins: tuple[Mapping[str, Any], ...] = ()
    needs_user_first: bool = False
    cuts_prompts: bool = False


PROVIDERS = {
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        # Left on, this cuts the middle out of a long prompt.
        plugins=({"id": "context-compression", "enabled": False},),
    ),
    "openai": Provider("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": Provider("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", needs_user_first=True),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", needs_user_first=True
    ),
    "ollama": Provider("http://localhost:11434/v1", cuts_prompts=True),
    "compatible": Provider(None, cuts_prompts=True),
}

# llama.cpp applies its own top-k, top-p and min-p unless it is told not to.
LLAMA_CPP_NEUTRAL = {"top_k": 0, "top_p": 1.0, "min_p": 0.0}


@dataclass(frozen=True)
class Service:
    """One hosted model, ready to be called."""

    name: str
    provider: Provider
    id: str
    base_url: str
    key: str | None = field(repr=False)
    concurrency: int
    timeout: float
    price: Pricing | None
    extra: Mapping[str, Any]


def find_service(*, provider: str, base_url: str | None, api_key_env: str | None, **settings: Any) -> Service:
    known = PROVIDERS[provider]
    address = (base_url or known.base_url or "").rstrip("/")
    _check_address(address)
    # A provider's key goes to that provider's own address only, unless the study asks for more.
    variable = api_key_env or (known.key_env if address == known.base_url else None)
    key = os.environ.get(variable, "").strip() if variable else None
    if variable and not key:
        raise ComityError(f"the environment variable {variable} is not set. Put the key in it, and run again.")
    if key and not (key.isascii() and key.isprintable()):
        raise ComityError(f"the key in {variable} holds characters that no key has. Copy it again.")
    # A provider that is reached as "compatible" has its quirks all the same.
    quirks = next((other for other in PROVIDERS.values() if other.base_url == address), known)
    return Service(provider=quirks, base_url=address, key=key, **settings)


def _check_address(address: str) -> None:
    try:
        parts = urlsplit(address)
        parts.port  # noqa: B018
    except ValueError:
        raise ComityError("`base_url` has a faulty host or port. Write it as in http://127.0.0.1:8080/v1.") from None
    if secret := next((name for name in parse_qs(parts.query) if re.search(r"(?i)(key|token|secret)$", name)), None):
        raise ComityError(
            f"`base_url` has `{secret}` in its query, and would be stored with the run. Put the key in an environment "
            "variable, and name that in `api_key_env`."
        )
