"""Play one trial: seat the players, let them chat, and run the game."""

from comity.core.calls import Send
from comity.core.errors import ComityError, Fault, NoAnswer, Stopped
from comity.core.match import Match, Seat, TrialRecord
from comity.games.chat import chat
from comity.games.script import Script
from comity.players.model_seat import ModelSeat
from comity.players.rule_seat import RuleSeat
from comity.runs.participants import Participants
from comity.store.trials import Result
from comity.study.code import blame
from comity.study.trials import Cell, Trial


def script_for(cell: Cell, seat: str, play: TrialRecord) -> Script:
    player, partner = (cell.a, cell.b) if seat == "a" else (cell.b, cell.a)
    condition = cell.condition
    return Script(
        seat,
        play,
        condition.kind,
        condition.templates,
        persona=player.persona,
        system=player.system,
        told=cell.told(partner),
        families=cell.masked,
        description=condition.description,
    )


async def play_trial(
    cell: Cell, trial: Trial, play: TrialRecord, id_: int, participants: Participants, send: Send, priority: int
) -> Result:
    """To resume is to play again against the journal, so nothing here saves any state."""
    weights = {participants.checkpoints.get(player.model or "") for player in (cell.a, cell.b)}
    a, b = (
        RuleSeat(seat, player.name, player.rule, play)
        if player.rule
        else ModelSeat(
            seat,
            participants.agent(player),
            play,
            script_for(cell, seat, play),
            send,
            priority,
            paired=len(weights) == 1,
        )
        for seat, player in (("a", cell.a), ("b", cell.b))
    )
    try:
        if trial.chat and isinstance(a, ModelSeat) and isinstance(b, ModelSeat):
            await chat(a, b, play, trial.chat)
        await play_game(cell, a, b, play)
    except NoAnswer:
        return Result(id_, play, "incomplete", trial.design)
    except Fault as fault:
        return Result(id_, play, "failed", note=str(fault))
    return Result(id_, play, "complete", trial.design)


async def play_game(cell: Cell, a: Seat, b: Seat, play: TrialRecord) -> None:
    """Run the game. An exception in a user's code becomes an error that names their file and line."""
    codes = [code for code in (cell.condition.code, cell.a.code, cell.b.code) if code]
    # A user's code may draw from a source that we do not see.
    play.drawn |= bool(codes)
    try:
        await cell.condition.kind.play(a, b, Match(play))
    except (ComityError, Fault, NoAnswer, Stopped):
        raise
    except Exception as error:
        if not _is_store_error(error) and (blamed := blame(error, {c.function.__code__.co_filename for c in codes})):
            raise ComityError(blamed) from error
        raise


def _is_store_error(error: Exception) -> bool:
    return type(error).__module__ == "sqlite3"
