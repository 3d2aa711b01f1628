"""The messages that one seat is shown, put together from the templates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from comity.core.match import TrialRecord
from comity.core.names import mask_names
from comity.core.questions import Amount, Choice, Question
from comity.core.requests import Message
from comity.core.settings import Settings
from comity.games.catalogue import Kind
from comity.games.templates import Templates


def templates_used(kind: Kind, settings: Settings, *, local: bool) -> list[str]:
    """The templates whose text can reach a model in these settings."""
    names = [kind.rules, kind.ask, "format", "reminder", "lead-in"]
    names += [part for part in kind.parts if settings.probes or not part.startswith("probe")]
    names += ["message-lead-in"] if local and settings.talk == "announce" else []
    names += ["chat-opener", "chat-end"] if settings.chat else []
    return [*names, "introduce"] if settings.introduce != "none" else names


@dataclass
class Script:
    """`system` is a team's own system prompt, which is sent unchanged. `told` is the name of the partner."""

    seat: str
    play: TrialRecord
    kind: Kind
    templates: Templates
    persona: str = ""
    system: str | None = None
    told: str | None = None
    families: tuple[str, ...] = ()
    description: str = ""
    _rendered: dict[tuple[str, ...], str] = field(default_factory=dict)

    def chat(self) -> tuple[Message, ...]:
        """The chat so far. It holds nothing of who the partner is, or of what comes afterwards."""
        opener = self.templates.render("chat-opener", 1, {})
        if self.system is not None:
            messages = [Message("system", self.system), Message("user", opener)]
        else:
            messages = [Message("system", _joined(self.persona, opener))]
        for _, seat, text in self.play.utterances:
            if seat == self.seat:
                messages.append(Message("assistant", text))
            else:
                masked = mask_names(text, self.families) if self.play.settings.mask_names else text
                messages.append(Message("user", masked))
        return tuple(messages)

    def ask(self, questions: Sequence[Question], facts: dict[str, Any]) -> tuple[Message, ...]:
        values = self._values(questions) | {"facts": facts} | (facts if self.kind.rules != "own-game" else {})
        values["format"] = self._render_once("format", values)
        probing = self.kind.is_matrix and questions[0].name.startswith("probe-")
        rules = self._render_once(self.kind.rules, values)
        ask = self._render(questions[0].name if probing else self.kind.ask, values)
        told = self._render("introduce", {"name": self.told}) if self.told else ""
        if self.play.settings.chat:
            return (*self.chat(), Message("user", _joined(self._render("chat-end", values), told, rules, ask)))
        if self.system is not None:
            return Message("system", self.system), Message("user", _joined(told, rules, ask))
        return Message("system", _joined(self.persona, told, rules)), Message("user", ask)

    def remind(self, questions: Sequence[Question]) -> str:
        values = self._values(questions)
        return self._render("reminder", values | {"format": self._render("format", values)})

    def lead_in(self, question: Question) -> str:
        announced = self.kind.is_matrix and question.name == "message"
        return self._render("message-lead-in" if announced else "lead-in", self._values([question]))

    def _values(self, questions: Sequence[Question]) -> dict[str, Any]:
        settings = self.play.settings
        return {
            "game": settings.game,
            "seat": self.seat,
            "round": len(self.play.rounds) + 1,
            "rounds": settings.rounds,
            "horizon": settings.horizon,
            "noise": settings.noise,
            "talk": settings.talk,
            "unit": settings.unit,
            "think": settings.reasoning > 0,
            "description": self.description,
            "asked": [question.name for question in questions],
            "questions": [_described(question) for question in questions],
        }

    def _render_once(self, name: str, values: dict[str, Any]) -> str:
        """The built-in rules and format of a matrix game are the same in every round. A user's need not be."""
        if self.templates.own or not self.kind.is_matrix:
            return self._render(name, values)
        if (key := (name, *values["asked"])) not in self._rendered:
            self._rendered[key] = self._render(name, values)
        return self._rendered[key]

    def _render(self, name: str, values: dict[str, Any]) -> str:
        return self.templates.render(name, self.play.wording, values)


def _described(question: Question) -> dict[str, Any]:
    described: dict[str, Any] = {"name": question.name, "prompt": question.prompt, "kind": "text", "tag": None}
    if isinstance(question, Choice):
        return described | {"kind": "choice", "options": question.shown, "tag": question.tag}
    if isinstance(question, Amount):
        return described | {"kind": "amount", "low": question.low, "high": question.high}
    return described


def _joined(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
