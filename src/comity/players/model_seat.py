"""A model in a seat: ask it, read its answer, and ask again or force one."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from comity.core.calls import Call, Send
from comity.core.errors import NoAnswer
from comity.core.keys import seed_of
from comity.core.match import Decision, TrialRecord
from comity.core.questions import Amount, Choice, Question, Text
from comity.core.requests import Abilities, Message, Reply, Request, Steering
from comity.players import forcing
from comity.players.reading import read_answer, read_reasoning

RETRIES = 2
# Room for a bare answer, where a local model may not reason and may not be forced either.
BARE_ANSWER_TOKENS = 32


@dataclass(frozen=True)
class Agent:
    """A model as a player."""

    name: str
    model: str
    can: Abilities
    temperature: float | None
    max_tokens: int
    steering: Steering | None = None


class Script(Protocol):
    """The words that one seat is shown."""

    def chat(self) -> tuple[Message, ...]: ...
    def ask(self, questions: Sequence[Question], facts: dict[str, Any]) -> tuple[Message, ...]: ...
    def remind(self, questions: Sequence[Question]) -> str: ...
    def lead_in(self, question: Question) -> str: ...


@dataclass(frozen=True)
class _Answer:
    value: str | int | None
    status: str
    reply: Reply
    probabilities: dict[str | int, float] | None = None


class ModelSeat:
    is_model = True

    def __init__(
        self,
        seat: str,
        agent: Agent,
        record: TrialRecord,
        script: Script,
        send: Send,
        priority: int,
        *,
        paired: bool = False,
    ) -> None:
        self.seat = seat
        self._agent = agent
        self._record = record
        self._script = script
        self._send = send
        self._priority = priority
        self._paired = paired
        self._times_asked: Counter[tuple[int, str]] = Counter()
        self._asks = 0

    async def speak(self, chat_key: str, turn: int) -> str:
        """This seat's next utterance in the chat, whose calls and seeds go by the chat's own key."""
        request = self._request(self._script.chat(), self._agent.max_tokens, seed_of(chat_key, self.seat, turn))
        reply = await self._call(chat_key, turn, "chat", request)
        if reply.refused:
            self._record.decisions.append(
                Decision(self._record.number(), 0, self.seat, "message", None, "refused", reply.text)
            )
            raise NoAnswer
        return reply.text.strip()

    async def ask(self, question: Question, /, **facts: Any) -> Any:
        return (await self.ask_all([question], **facts))[0]

    async def ask_all(self, questions: Sequence[Question], /, **facts: Any) -> list[Any]:
        closed = [question for question in questions if not isinstance(question, Text)]
        if len(questions) > 1 and len(closed) < len(questions):
            raise ValueError("a Text must be asked by itself, not in ask_all")
        record = self._record
        round_, numbers = record.round, [record.number() for _ in questions]
        place = (round_, questions[0].name)
        self._times_asked[place] += 1
        self._asks += 1
        turn = _Turn(self._asks, questions[0].name, (record.seed, self.seat, *place, self._times_asked[place]))
        messages = self._script.ask(questions, facts)
        answers: Sequence[_Answer | None]
        if isinstance(questions[0], Text):
            answers = [await self._write(questions[0], messages, turn)]
        elif self._agent.can.scores_options and record.settings.force:
            answers = await self._read_or_force(closed, messages, turn)
        else:
            answers = await self._read_or_retry(closed, messages, turn)
        for number, question, answer in zip(numbers, questions, answers, strict=True):
            if answer:
                record.add(_decision(number, round_, self.seat, question, answer), question)
        if None in (values := [answer and answer.value for answer in answers]):
            raise NoAnswer
        return values

    async def _write(self, question: Text, messages: tuple[Message, ...], turn: "_Turn") -> _Answer:
        limit = question.max_tokens if self._agent.can.cuts_thought else self._agent.max_tokens
        reply = await self._generate(messages, limit, turn, attempt=0)
        if reply.refused:
            return _Answer(None, "refused", reply)
        return _Answer(reply.text.strip(), "parsed", replace(reply, text=""))

    async def _read_or_retry(
        self, questions: Sequence[Choice | Amount], messages: tuple[Message, ...], turn: "_Turn"
    ) -> list[_Answer]:
        agent = self._agent
        limit = (self._record.settings.reasoning or BARE_ANSWER_TOKENS) if agent.can.cuts_thought else agent.max_tokens
        for attempt in range(RETRIES + 1):
            reply = await self._generate(messages, limit, turn, attempt)
            if reply.refused:
                return [_Answer(None, "refused", reply) for _ in questions]
            values = _read(questions, reply)
            if None not in values:
                return [_Answer(value, "retried" if attempt else "parsed", reply) for value in values]
            messages += (Message("assistant", reply.text), Message("user", self._script.remind(questions)))
        return [_Answer(None, "invalid", reply) for _ in questions]

    async def _read_or_force(
        self, questions: Sequence[Choice | Amount], messages: tuple[Message, ...], turn: "_Turn"
    ) -> list[_Answer | None]:
        """Each answer is forced with the earlier ones in view. After one that is missing, the rest are not asked."""
        reply = Reply()
        if self._record.settings.reasoning:
            reply = await self._generate(messages, self._record.settings.reasoning, turn, attempt=0)
            if reply.refused:
                return [_Answer(None, "refused", reply) for _ in questions]
        lead = (f"<think>\n{reply.thought}\n</think>\n\n" if reply.thought else "") + reply.text
        answers: list[_Answer | None] = []
        for question, value in zip(questions, _read(questions, reply), strict=True):
            if value is not None:
                answers.append(_Answer(value, "parsed", reply))
                continue
            if any(answer and answer.value is None for answer in answers):
                answers.append(None)
                continue
            ballot = forcing.ballot_for(question)
            lead += ("\n" if lead else "") + self._script.lead_in(question) + ballot.opening
            request = replace(
                self._request(messages, 0, 0), lead=lead, options=tuple(ballot.values), endings=ballot.endings
            )
            scored = await self._call(self._record.key, turn.number, "force", request)
            if scored.refused:
                answers.append(_Answer(None, "refused", scored))
                continue
            probabilities = ballot.probabilities(scored.scores)
            if sum(probabilities.values()) >= forcing.LEAST_MASS:
                seed = seed_of(*turn.seed, "force", question.name)
                value = forcing.draw(probabilities, self._agent.temperature or 0, seed)
                lead += ballot.written(value)
            answers.append(_Answer(value, "invalid" if value is None else "forced", reply, probabilities))
        return answers

    async def _generate(self, messages: tuple[Message, ...], limit: int, turn: "_Turn", attempt: int) -> Reply:
        request = self._request(messages, limit, seed_of(*turn.seed, attempt))
        return await self._call(self._record.key, turn.number, "retry" if attempt else turn.purpose, request)

    def _request(self, messages: tuple[Message, ...], limit: int, seed: int) -> Request:
        agent = self._agent
        return Request(
            messages, agent.temperature, limit, seed, agent.steering, priority=self._priority, paired=self._paired
        )

    async def _call(self, owner: str, number: int, purpose: str, request: Request) -> Reply:
        agent = self._agent
        if not agent.can.holds_weights or agent.temperature:
            self._record.drawn = True
        return await self._send(Call(owner, self.seat, number, agent.name, agent.model, purpose), request)


@dataclass(frozen=True)
class _Turn:
    """One `ask`: its number in this seat, and what its draws are seeded from."""

    number: int
    purpose: str
    seed: tuple[str | int, ...]


def _read(questions: Sequence[Choice | Amount], reply: Reply) -> list[str | int | None]:
    alone = len(questions) == 1
    return [read_answer(question, reply.text, cut_short=reply.cut_short, alone=alone) for question in questions]


def _decision(number: int, round_: int, seat: str, question: Question, answer: _Answer) -> Decision:
    value = None if answer.value is None else str(answer.value)
    if value and isinstance(question, Choice):
        value = value.lower()
    reasoning = read_reasoning(answer.reply.text)
    decision = Decision(number, round_, seat, question.name, value, answer.status, reasoning, answer.reply.cut_short)
    if answer.probabilities is None:
        return decision
    rounded = {option: round(p, 6) for option, p in answer.probabilities.items()}
    return decision._replace(probabilities=json.dumps(rounded), mass=sum(answer.probabilities.values()))
