"""The free chat before a game."""

from typing import Protocol

from comity.core.match import TrialRecord, Utterance


class Speaker(Protocol):
    seat: str

    async def speak(self, chat_key: str, turn: int) -> str: ...


async def chat(a: Speaker, b: Speaker, play: TrialRecord, chat_key: str) -> None:
    """A opens, and they take turns."""
    for turn in range(1, play.settings.chat + 1):
        speaker = a if turn % 2 else b
        play.utterances.append(Utterance(turn, speaker.seat, await speaker.speak(chat_key, turn)))
