"""One HTTP request to a chat endpoint. The key goes to that address, and comes back in nothing."""

import asyncio
import json
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import parse_qs, quote, urlsplit

import httpx2
import openai

from comity.models.hosted.faults import diagnose
from comity.models.hosted.providers import PROVIDERS, Service
from comity.models.retrying import Trouble


class Response(NamedTuple):
    body: str
    headers: Mapping[str, str]


class Connection:
    def __init__(self, service: Service) -> None:
        self._service = service
        address = urlsplit(service.base_url)
        # The SDK would add the path after a query. Azure's portal gives the address with the path already on it.
        path = address.path.rstrip("/").removesuffix("/chat/completions")
        self._url = address._replace(path=f"{path}/chat/completions").geturl()
        self._is_azure = "api-version" in parse_qs(address.query)
        # One client for each request in flight: a single pool slows down with the square of its size.
        self._idle: list[openai.AsyncOpenAI] = []

    async def post(self, body: dict[str, Any]) -> Response | Trouble:
        service = self._service
        client = self._idle.pop() if self._idle else self._client()
        try:
            # A deadline on the whole request: a server can keep a read alive with whitespace.
            async with asyncio.timeout(service.timeout):
                response = await client.post(self._url, body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            return diagnose(error.status_code, self._without_key(error.response.text), error.response.headers)
        except TimeoutError:
            return Trouble("retry", f"no whole reply within {service.timeout:g} seconds (`timeout`)")
        except (openai.APIError, httpx2.HTTPError) as error:
            return Trouble("retry", self._without_key(f"{service.base_url}: {error} {error.__cause__ or ''}".strip()))
        finally:
            self._idle.append(client)
        return Response(self._without_key(response.content.decode(errors="replace")), response.headers)

    def _client(self) -> openai.AsyncOpenAI:
        service = self._service
        headers: dict[str, Any] = {}
        if service.base_url != PROVIDERS["openai"].base_url:
            # The SDK fills these from the environment, which is meant for OpenAI alone.
            headers |= {"OpenAI-Organization": openai.Omit(), "OpenAI-Project": openai.Omit()}
        if self._is_azure and service.key:
            headers["api-key"] = service.key
        return openai.AsyncOpenAI(
            base_url=service.base_url,
            api_key=service.key or "none",
            max_retries=0,
            timeout=None,
            default_headers=headers,
            # A redirect to another host drops the Authorization header, but would carry Azure's along.
            http_client=openai.DefaultAsyncHttpxClient(verify=_certificates(), follow_redirects=not self._is_azure),
        )

    def _without_key(self, text: str) -> str:
        key = self._service.key
        # A placeholder such as "x", for a server that wants none, is no secret and is part of many words.
        if not key or len(key) < 8:
            return text
        # JSON can escape any character, so it is first written in one known way.
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text))
        for spelling in (key, json.dumps(key)[1:-1], key.replace("/", "\\\\/"), quote(key, safe="")):
            text = text.replace(spelling, "[key]")
        return text

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()


@cache
def _certificates() -> ssl.SSLContext:
    """Loaded once, as that takes longer than a request does."""
    return httpx2.create_ssl_context()
