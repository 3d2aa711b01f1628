"""Conversations as JSON Lines: one conversation a line, or one message a line."""

from collections.abc import Iterator
from typing import Any

from comity.core.errors import ComityError
from comity.core.match import Utterance
from comity.core.text import storable
from comity.files.records import plain
from comity.runs.importing.recorded import Recorded

_MESSAGES = ("messages", "dialogue", "turns", "utterances", "conversation", "conversations")
_SPEAKER = ("speaker", "name", "author", "from", "agent", "role")
_TEXT = ("text", "content", "message", "value")
_CONVERSATION = ("conversationid", "conversation", "chatid", "trial", "thread")
_SEAT_NAMES = {"a": 0, "b": 1, "0": 0, "1": 1, "agent0": 0, "agent1": 1, "user": 0, "assistant": 1}
_NOT_SPEAKERS = ("system", "developer", "tool", "function")


def is_conversation(value: Any) -> bool:
    return isinstance(_field(value, _MESSAGES), list) or None not in (_field(value, _SPEAKER), _field(value, _TEXT))


def read_conversations(values: list[tuple[str, Any]], label: str, experiment: str) -> Iterator[Recorded]:
    gathered: dict[str, tuple[str, list[Any]]] = {}
    for where, value in values:
        origin = f"{label}, {where}"
        if isinstance(messages := _field(value, _MESSAGES), list):
            named = storable(_field(value, ("experiment",))) or experiment
            yield _conversation(messages, _speakers(value), origin, named)
        elif is_conversation(value):
            gathered.setdefault(storable(_field(value, _CONVERSATION)), (origin, []))[1].append(value)
        else:
            raise ComityError(f'{origin}: a conversation needs "messages", each with a "speaker" and a "text".')
    for origin, messages in gathered.values():
        yield _conversation(messages, {}, origin, experiment)


def _field(value: Any, names: tuple[str, ...]) -> Any:
    found = {plain(key): item for key, item in value.items()} if isinstance(value, dict) else {}
    return next((found[name] for name in names if found.get(name) is not None), None)


def _speakers(conversation: dict[str, Any]) -> dict[str, str]:
    """The players, under the labels that their messages may carry."""
    listed = _field(conversation, ("speakers", "participants"))
    if isinstance(listed, dict):
        return {plain(label): storable(name).strip() for label, name in listed.items()}
    listed = listed if isinstance(listed, list) else [_field(conversation, (seat,)) for seat in "ab"]
    return {str(number): storable(name).strip() for number, name in enumerate(listed) if name is not None}


def _conversation(messages: list[Any], speakers: dict[str, str], origin: str, experiment: str) -> Recorded:
    players, utterances = list(speakers.values()), list[Utterance]()
    for number, message in enumerate(messages, 1):
        if plain(_field(message, ("role", "from"))) in _NOT_SPEAKERS:
            continue
        label = storable(_field(message, _SPEAKER)).strip()
        if not isinstance(message, str | dict) or not (label or len(speakers) == 2):
            raise ComityError(f'{origin}: message {number} needs a "speaker" and a "text".')
        seat = _seat(label, _field(message, ("seat",)), speakers, players, len(utterances))
        if len(players) > 2:
            raise ComityError(f"{origin}: it has more than two speakers ({', '.join(players)}). Comity studies pairs.")
        utterances.append(Utterance(len(utterances) + 1, "ab"[seat], _words(message, f"{origin}: message {number}")))
    if not players:
        raise ComityError(f"{origin}: this conversation has no speakers.")
    trial = Recorded(origin, experiment, "chat", players[0], players[-1])
    trial.record.utterances += utterances
    return trial


def _seat(label: str, seat: Any, speakers: dict[str, str], players: list[str], turn: int) -> int:
    """The seat of a message's speaker, who is added to `players` if new."""
    folded = [player.casefold() for player in players]
    if label.casefold() in folded and len(set(folded)) == 2:
        return folded.index(label.casefold())
    if plain(label) in speakers:
        return min(1, list(speakers).index(plain(label)))
    if speakers and plain(label) in _SEAT_NAMES:
        return _SEAT_NAMES[plain(label)]
    if label and label.casefold() not in folded:
        players.append(label)
        return min(1, len(players) - 1)
    # One name in both seats, or no name at all: the seats take turns unless the message says which it is.
    return _SEAT_NAMES.get(plain(seat), turn % 2 if len(players) == 2 else 0)


def _words(message: Any, where: str) -> str:
    if isinstance(message, dict) and not any(plain(key) in _TEXT for key in message):
        raise ComityError(f'{where} has no "text".')
    text = message if isinstance(message, str) else _field(message, _TEXT)
    if isinstance(text, list):
        return "".join(storable(part if isinstance(part, str) else _field(part, ("text",))) for part in text)
    return storable(text)
