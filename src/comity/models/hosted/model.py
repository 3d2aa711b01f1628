"""A hosted model: one chat endpoint, with retries in this one layer."""

import asyncio
import json
import logging
import random
import ssl
from dataclasses import replace
from functools import cache
from typing import Any

import httpx2
import openai

from comity.core.errors import Fault, Stopped
from comity.core.requests import CHECK, Message, Reply, Request, fold_system
from comity.models.hosted.faults import Trouble, adaptation, diagnose
from comity.models.hosted.providers import LLAMA_CPP_NEUTRAL, Service
from comity.models.hosted.replies import read_reply
from comity.models.hosted.throttle import Throttle

log = logging.getLogger("comity")

ATTEMPTS = 6
FIRST_WAIT = 0.5
# Some services refuse an empty message, so an empty utterance is sent as this.
EMPTY = "(no message)"
_ADAPTED = {
    "max_tokens": "refuses max_tokens, so max_completion_tokens is sent",
    "temperature": "refuses a temperature, so it samples at its own",
    "seed": "refuses a seed, so none is sent",
    "roles": "refuses these roles, so the system prompt goes in the first user turn",
}


class HostedModel:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._throttle = Throttle(service.concurrency)
        # One client for each request in flight: a single pool slows down with the square of its size.
        self._idle: list[openai.AsyncOpenAI] = []
        self._adapted: set[str] = set()
        self._neutral: dict[str, Any] = {}
        self._warned: set[str] = set()
        self._prompt_tokens: dict[int, int] = {}

    async def answer(self, request: Request) -> Reply:
        failures = 0
        while True:
            known, body = set(self._adapted), self._body(request)
            async with self._throttle.place():
                outcome = await self._post(body)
            if isinstance(outcome, Reply):
                self._throttle.recover()
                return self._noted(request, body, outcome)
            if outcome.kind == "stop":
                raise Stopped(f'The model "{self._service.name}" was stopped: {outcome.words}')
            if outcome.kind == "refused":
                if (setting := adaptation(outcome.words, body)) and setting not in known:
                    self._adapted.add(setting)
                    self._warn(_ADAPTED[setting])
                    continue
                if "output limit was reached" in outcome.words:
                    return self._noted(request, body, Reply("", "length"))
                return Reply(outcome.words, "refused", "", (), 0, 0, 0.0, {"status": outcome.status})
            failures += 1
            if failures >= ATTEMPTS:
                raise Fault(f"{self._service.name}, after {ATTEMPTS} tries: {outcome.words}")
            self._throttle.ease_off()
            await asyncio.sleep(outcome.wait + random.uniform(0.25, 1) * FIRST_WAIT * 2 ** (failures - 1))

    def _body(self, request: Request) -> dict[str, Any]:
        service = self._service
        messages = [Message(role, content if content.strip() else EMPTY) for role, content in request.messages]
        opens_without_user = next((role for role, _ in messages if role != "system"), None) != "user"
        if "roles" in self._adapted or (service.provider.needs_user_first and opens_without_user):
            messages = fold_system(messages)
        limit = "max_completion_tokens" if "max_tokens" in self._adapted else "max_tokens"
        sampling = {"temperature": request.temperature, "seed": request.seed}
        return {
            "model": service.id,
            "messages": [message._asdict() for message in messages],
            limit: request.max_tokens,
            **{key: value for key, value in sampling.items() if value is not None and key not in self._adapted},
            **self._neutral,
            **service.provider.body,
            **service.extra,
        }

    async def _post(self, body: dict[str, Any]) -> Reply | Trouble:
        service = self._service
        client = self._idle.pop() if self._idle else self._client()
        try:
            # A deadline on the whole request: a server can keep a read alive with whitespace.
            async with asyncio.timeout(service.timeout):
                raw = await client.post("/chat/completions", body=body, cast_to=bytes)
        except openai.APIStatusError as error:
            return diagnose(error.status_code, self._without_key(error.response.text), error.response.headers)
        except TimeoutError:
            return Trouble("retry", f"no whole reply within {service.timeout:g} seconds (`timeout`)")
        except openai.APIError as error:
            return Trouble("retry", self._without_key(f"{service.base_url}: {error} {error.__cause__ or ''}".strip()))
        finally:
            self._idle.append(client)
        text = self._without_key(raw.decode(errors="replace"))
        if '"timings"' in text and '"predicted_per_second"' in text:
            self._neutral = LLAMA_CPP_NEUTRAL
        return read_reply(text, service.price)

    def _client(self) -> openai.AsyncOpenAI:
        own = self._service.base_url == self._service.provider.base_url == "https://api.openai.com/v1"
        # The SDK fills these from the environment, which is meant for OpenAI alone.
        hidden: Any = {} if own else {"OpenAI-Organization": openai.Omit(), "OpenAI-Project": openai.Omit()}
        return openai.AsyncOpenAI(
            base_url=self._service.base_url,
            api_key=self._service.key or "none",
            max_retries=0,
            timeout=None,
            default_headers=hidden,
            http_client=openai.DefaultAsyncHttpxClient(verify=_certificates()),
        )

    def _without_key(self, text: str) -> str:
        key = self._service.key
        # A placeholder such as "x", for a server that wants none, is no secret and is part of many words.
        if not key or len(key) < 8:
            return text
        for spelling in (key, json.dumps(key)[1:-1], key.replace("/", "\\/")):
            text = text.replace(spelling, "[key]")
        return text

    def _noted(self, request: Request, body: dict[str, Any], reply: Reply) -> Reply:
        """The reply, with a record of what was sent and of anything that the user should know."""
        notes = [_ADAPTED[setting] for setting in sorted(self._adapted)]
        if reply.cut_short and not reply.text.strip() and request.messages != CHECK.messages:
            notes.append("used up `max_tokens` on thought and said nothing: raise it")
        if self._service.provider.cuts_prompts and self._stopped_growing(request, reply):
            notes.append("seems to drop the start of long chats, whose prompts stopped growing: raise its context")
        for note in notes:
            self._warn(note)
        sent = {key: value for key, value in body.items() if key != "messages"}
        return replace(reply, details={**reply.details, "sent": sent} | ({"notes": notes} if notes else {}))

    def _stopped_growing(self, request: Request, reply: Reply) -> bool:
        if not reply.input_tokens:
            return False
        before = self._prompt_tokens.pop(hash(request.messages[:-2]), 0)
        if len(self._prompt_tokens) > 20_000:
            self._prompt_tokens.clear()
        self._prompt_tokens[hash(request.messages)] = reply.input_tokens
        return reply.input_tokens <= before

    def _warn(self, note: str) -> None:
        if note not in self._warned:
            self._warned.add(note)
            log.warning('The model "%s" %s.', self._service.name, note)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()


@cache
def _certificates() -> ssl.SSLContext:
    """Loaded once, as that takes longer than a request does."""
    return httpx2.create_ssl_context()
