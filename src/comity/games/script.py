"""The messages that one seat is shown, put together from the templates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from comity.core.match import TrialRecord
from comity.core.names import mask_names
from comity.core.questions import Amount, Choice, Question
from comity.core.requests import Message
from comity.core.settings import Settings
from comity.games.game import Game
from comity.games.templates import Templates, unnumbered


def templates_used(game: Game, templates: Templates, settings: Settings, *, forced: bool) -> list[str]:
    """The templates whose text can reach a model in these settings, and so belong in a trial's key."""
    own = dict.fromkeys([game.rules, game.ask, *map(unnumbered, game.prompts)])
    names = [*(name for name in own if name not in game.unused(settings, forced)), "format", "reminder", "lead-in"]
    names += ["chat-opener", "chat-end"] if settings.chat else []
    names += ["introduce"] if settings.introduce != "none" else []
    # This one came after the first release, so it counts only where a user replaces it.
    return [*names, "dialogue"] if "dialogue" in map(unnumbered, templates.own) else names


@dataclass
class Script:
    """`system` is a team's own system prompt, which is sent unchanged. `told` is the name of the partner."""

    seat: str
    record: TrialRecord
    game: Game
    templates: Templates
    persona: str = ""
    system: str | None = None
    told: str | None = None
    families: tuple[str, ...] = ()
    description: str = ""

    def chat(self) -> tuple[Message, ...]:
        """The chat so far. It holds nothing of who the partner is, or of what comes afterwards."""
        opener = self.templates.render("chat-opener", 1, {})
        if self.system is not None:
            messages = [Message("system", self.system), Message("user", opener)]
        else:
            messages = [Message("system", _joined(self.persona, opener))]
        for said in self.record.chat:
            if said.seat == self.seat:
                messages.append(Message("assistant", said.text))
            else:
                masked = mask_names(said.text, self.families) if self.record.settings.mask_names else said.text
                messages.append(Message("user", masked))
        return tuple(messages)

    def ask(self, questions: Sequence[Question], facts: dict[str, Any]) -> tuple[Message, ...]:
        values = facts | self._values(questions) | {"facts": facts, "dialogue": self._dialogue()}
        values["format"] = self._render("format", values)
        rules, name = self._render(self.game.rules, values), questions[0].name
        ask = self._render(name if name in self.game.prompts and name != self.game.rules else self.game.ask, values)
        ask = _joined(self._render("dialogue", values) if values["dialogue"] else "", ask)
        told = self._render("introduce", {"name": self.told}) if self.told else ""
        if self.record.settings.chat:
            return (*self.chat(), Message("user", _joined(self._render("chat-end", values), told, rules, ask)))
        if self.system is not None:
            return Message("system", self.system), Message("user", _joined(told, rules, ask))
        return Message("system", _joined(self.persona, told, rules)), Message("user", ask)

    def remind(self, questions: Sequence[Question]) -> str:
        values = self._values(questions)
        return self._render("reminder", values | {"format": self._render("format", values)})

    def lead_in(self, question: Question) -> str:
        own = f"{question.name}-lead-in"
        return self._render(own if own in self.game.prompts else "lead-in", self._values([question]))

    def _dialogue(self) -> list[dict[str, Any]]:
        """`to` is empty for what everyone heard."""
        found = []
        for said in self.record.heard(self.seat):
            to = said.audience.split()
            private = len({*to, said.seat} - {""}) < len(self.record.seats)
            found.append({"round": said.round, "seat": said.seat, "text": said.text, "to": to if private else []})
        return found

    def _values(self, questions: Sequence[Question]) -> dict[str, Any]:
        settings = self.record.settings
        return {
            **{name: getattr(settings, name) for name in ("game", "rounds", "horizon", "noise", "talk", "unit")},
            "params": settings.params,
            "seat": self.seat,
            "seats": self.record.seats,
            "round": self.record.round,
            "think": settings.reasoning > 0,
            "description": self.description,
            "asked": [question.name for question in questions],
            "questions": [_described(question) for question in questions],
        }

    def _render(self, name: str, values: dict[str, Any]) -> str:
        return self.templates.render(name, self.record.wording, values)


def _described(question: Question) -> dict[str, Any]:
    described: dict[str, Any] = {"name": question.name, "prompt": question.prompt, "kind": "text", "tag": None}
    if isinstance(question, Choice):
        return described | {"kind": "choice", "options": question.shown, "tag": question.tag}
    if isinstance(question, Amount):
        return described | {"kind": "amount", "low": question.low, "high": question.high}
    return described


def _joined(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
