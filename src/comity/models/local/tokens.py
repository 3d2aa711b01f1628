"""Between requests and tokens: chat templates, and options as token sequences."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from comity.core.errors import ComityError
from comity.core.requests import Message, Request, fold_system

# Enough of the prompt's end for an option to be tokenised as it would be in place.
_TAIL = 48
_ZERO_WIDTH_SPACE = "\u200b"

Branch = tuple[int, ...]


class Codec:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._control = [str(token) for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._branches = lru_cache(maxsize=256)(self._split_options)

    @classmethod
    def load(cls, folder: Path, name: str) -> "Codec":
        from transformers import AutoTokenizer

        try:
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        except Exception as error:
            raise ComityError(f"{name}: its tokenizer could not be loaded: {error}") from error
        if not tokenizer.chat_template:
            raise ComityError(f"{name} has no chat template. Use the instruction-tuned version of the model.")
        return cls(tokenizer)

    def render(self, messages: Sequence[Message]) -> str:
        """The prompt, with every message's text in it whatever the template thinks of system messages."""
        messages = [Message(role, self._as_text(content)) for role, content in messages]
        problem = "it drops a message"
        for attempt in (messages, fold_system(messages)):
            try:
                prompt: str = self.tokenizer.apply_chat_template(
                    [message._asdict() for message in attempt], tokenize=False, add_generation_prompt=True
                )
            except Exception as error:
                problem = str(error)
                continue
            if _holds_all(prompt, attempt):
                return prompt
        raise ComityError(f"The model's chat template cannot render this conversation: {problem}")

    def encode(self, text: str) -> list[int]:
        # The template has put in the special tokens already.
        tokens: list[int] = self.tokenizer.encode(text, add_special_tokens=False)
        return tokens

    def decode(self, tokens: list[int]) -> str:
        text: str = self.tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return text

    def prepare(self, request: Request) -> tuple[list[int], tuple[tuple[Branch, ...], ...]]:
        """The prompt's tokens and, for each option, the token sequences that spell it."""
        text = self.render(request.messages) + request.lead
        prompt = self.encode(text)
        if not request.options:
            return prompt, ()
        merged, branches = self._branches(text[-_TAIL:], request.options, request.endings)
        return prompt[: len(prompt) - merged], branches

    def _split_options(
        self, tail: str, options: tuple[str, ...], endings: tuple[str, ...]
    ) -> tuple[int, tuple[tuple[Branch, ...], ...]]:
        """An option may merge with the prompt's last tokens. Those then move into every branch."""
        before = self.encode(tail)
        spelt = [[self.encode(tail + option + ending) for ending in endings] for option in options]
        kept = min(_agreed(before, tokens) for ways in spelt for tokens in ways)
        branches = []
        for ways in spelt:
            distinct = {tuple(tokens[kept:]) for tokens in ways}
            # A sequence that extends another is already counted in it.
            shortest = [way for way in distinct if not any(way[:n] in distinct for n in range(len(way)))]
            branches.append(tuple(sorted(shortest)))
        return len(before) - kept, tuple(branches)

    def _as_text(self, content: str) -> str:
        """Break up control tokens in a message, so that a partner's words cannot open a turn."""
        for token in self._control:
            if len(token) > 1 and token in content:
                content = content.replace(token, token[0] + _ZERO_WIDTH_SPACE + token[1:])
        return content


def _agreed(one: list[int], other: list[int]) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _holds_all(prompt: str, messages: Sequence[Message]) -> bool:
    return all(message.content.strip() in prompt for message in messages)
