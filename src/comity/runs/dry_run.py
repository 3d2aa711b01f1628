"""A dry run: rehearse one trial of each kind with made-up answers, and count what it would ask.

It needs no key, no network and no weights. The rehearsal also fills in every template, so a fault in one is
found before a real run starts.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

from comity.core.errors import NoAnswer
from comity.core.match import TrialRecord
from comity.core.questions import Amount, Choice, Question, Text
from comity.core.requests import Message
from comity.games.chat import chat
from comity.games.script import Script
from comity.players.model_seat import BARE_ANSWER_TOKENS
from comity.players.rule_seat import RuleSeat
from comity.runs.playing import play_game, script_for
from comity.study.experiments import Experiment
from comity.study.loading import Study
from comity.study.trials import Cell, cells

# With no tokenizer at hand. English runs at about four.
_CHARACTERS_A_TOKEN = 3.5
TYPICAL_REPLY = 300
_MOST_ASKS = 10_000


@dataclass
class _Need:
    calls: float = 0
    most_input: float = 0
    most_output: float = 0
    typical_input: float = 0
    typical_output: float = 0


async def estimate(study: Study, experiments: Sequence[Experiment]) -> list[dict[str, Any]]:
    """One row for each experiment and model. Costs are `None` for a hosted model with no price."""
    rows = []
    for experiment in experiments:
        totals: dict[str, _Need] = defaultdict(_Need)
        rehearsed: dict[object, dict[str, _Need]] = {}
        modelled = any(player.model for player in experiment.players.values())
        for cell in cells(study, experiment, defaultdict(str)) if modelled else ():
            kind = (cell.condition.name, *((p.model, p.persona, p.system, p.code) for p in (cell.a, cell.b)))
            if kind not in rehearsed:
                rehearsed[kind] = await _rehearse(cell) if cell.models else {}
            for model, need in rehearsed[kind].items():
                added = zip(astuple(totals[model]), astuple(need), strict=True)
                totals[model] = _Need(*(before + each * experiment.repeats for before, each in added))
        shared = {"experiment": experiment.name, "trials": experiment.size}
        rows += [shared | _row(study, model, need) for model, need in (totals or {"": _Need()}).items()]
    return rows


def _row(study: Study, model: str, need: _Need) -> dict[str, Any]:
    table = study.models.get(model)

    def cost(tokens_in: float, tokens_out: float) -> float | None:
        if table is None or table.provider == "local":
            return 0.0
        return table.price.of(tokens_in, tokens_out) if table.price else None

    return {
        "model": model,
        "calls": round(need.calls),
        "most_input_tokens": round(need.most_input),
        "most_output_tokens": round(need.most_output),
        "typical_cost": cost(need.typical_input, need.typical_output),
        "most_cost": cost(need.most_input, need.most_output),
    }


async def _rehearse(cell: Cell) -> dict[str, _Need]:
    needs: dict[str, _Need] = defaultdict(_Need)
    wordings = cell.condition.kind.wordings
    for wording in range(1, wordings + 1):
        play, said = TrialRecord("rehearsal", cell.condition.settings, wording), _Need()
        a, b = (
            RuleSeat(seat, player.name, player.rule, play)
            if player.rule
            else _StandIn(cell, str(player.model), script_for(cell, seat, play), needs[str(player.model)], said)
            for seat, player in (("a", cell.a), ("b", cell.b))
        )
        if isinstance(a, _StandIn) and isinstance(b, _StandIn):
            await chat(a, b, play, "")
        try:
            await play_game(cell, a, b, play)
        except NoAnswer:
            continue
    return {model: _Need(*(part / wordings for part in astuple(need))) for model, need in needs.items()}


class _StandIn:
    """Sits in for a model. `said` counts the free text so far, which later prompts hold."""

    is_model = True

    def __init__(self, cell: Cell, model: str, script: Script, need: _Need, said: _Need) -> None:
        self.seat = script.seat
        self._table = cell.study.models[model]
        self._settings = cell.condition.settings
        self._script, self._need, self._said = script, need, said

    async def speak(self, chat_key: str, turn: int) -> str:
        return self._say(self._script.chat(), self._table.max_tokens)

    async def ask(self, question: Question, /, **facts: Any) -> Any:
        return (await self.ask_all([question], **facts))[0]

    async def ask_all(self, questions: Sequence[Question], /, **facts: Any) -> list[Any]:
        if self._script.play.number() > _MOST_ASKS:
            raise NoAnswer
        messages, local = self._script.ask(questions, facts), self._table.provider == "local"
        if isinstance(first := questions[0], Text):
            return [self._say(messages, first.max_tokens if local else self._table.max_tokens)]
        forcing = local and self._settings.force
        if self._settings.reasoning or not forcing:
            self._count(messages, (self._settings.reasoning or BARE_ANSWER_TOKENS) if local else self._table.max_tokens)
        for question in questions if forcing else ():
            self._script.lead_in(question)
            self._count(messages, 0, extra=self._settings.reasoning)
        self._script.remind(questions)
        return [self._made_up(question) for question in questions]

    def _made_up(self, question: Question) -> str | int:
        if isinstance(question, Amount):
            return (question.low + question.high + 1) // 2
        return self._script.play.generator(self.seat).choice(question.options) if isinstance(question, Choice) else ""

    def _say(self, messages: Sequence[Message], limit: int) -> str:
        self._count(messages, limit)
        self._said.most_output += limit
        self._said.typical_output += min(limit, TYPICAL_REPLY)
        return ""

    def _count(self, messages: Sequence[Message], limit: int, extra: int = 0) -> None:
        prompt = sum(len(message.content) / _CHARACTERS_A_TOKEN + 6 for message in messages) + extra
        self._need.calls += 1
        self._need.most_input += prompt + self._said.most_output
        self._need.typical_input += prompt + self._said.typical_output
        self._need.most_output += limit
        self._need.typical_output += min(limit, TYPICAL_REPLY)
