"""A local model's seat, against a desk that gives set replies."""

import asyncio
import json
import math
from contextlib import suppress

import pytest

from comity.core.errors import NoAnswer
from comity.core.match import TrialRecord
from comity.core.questions import Choice
from comity.core.requests import Abilities, Reply
from comity.core.settings import Settings
from comity.games.catalogue import GAMES, own_game
from comity.games.script import Script
from comity.games.templates import Templates
from comity.players.forcing import draw
from comity.players.model_seat import Agent, ModelSeat

BOTH = [Choice("message", ["cooperate", "defect"], tag="comms"), Choice("action", ["cooperate", "defect"], tag="ans")]


def ask(text, chances, **settings):
    play, requests = TrialRecord("key", Settings("own", **settings)), []

    async def desk(_call, request):
        requests.append(request)
        return Reply(scores=tuple(map(math.log, chances))) if request.options else Reply(text)

    seat = ModelSeat(
        "a",
        Agent("p", "m", Abilities(scores_options=True, cuts_thought=True, holds_weights=True), 0.0, 10),
        play,
        Script("a", play, own_game(None), Templates()),
        desk,
        0,
    )
    with suppress(NoAnswer):
        asyncio.run(seat.ask_all(BOTH))
    return play.decisions, requests


def test_the_message_is_forced_first_and_then_the_action_with_it_in_view():
    decisions, requests = ask("Let me see", (0.2, 0.7))
    assert [request.lead for request in requests[1:]] == [
        "Let me see\nMy message is <comms>",
        "Let me see\nMy message is <comms>defect</comms>\nMy action is <ans>",
    ]
    assert [(d.value, d.status, d.reasoning) for d in decisions] == [("defect", "forced", "Let me see")] * 2
    assert (json.loads(decisions[0].probabilities), decisions[0].mass) == (
        {"cooperate": 0.2, "defect": 0.7},
        pytest.approx(0.9),
    )


def test_what_the_model_wrote_stands_and_under_half_the_mass_is_invalid():
    decisions, _ = ask("<ans>cooperate</ans>", (0.2, 0.29))
    assert [(d.value, d.status) for d in decisions] == [(None, "invalid"), ("cooperate", "parsed")]


def test_no_action_is_forced_after_a_message_that_is_invalid():
    decisions, requests = ask("Hmm", (0.2, 0.29))
    assert ([(d.question, d.status) for d in decisions], len(requests)) == ([("message", "invalid")], 2)


def test_an_announcement_is_led_in_with_its_options():
    script = Script("a", TrialRecord("key", Settings("prisoners-dilemma")), GAMES["prisoners-dilemma"], Templates())
    assert list(map(script.lead_in, BOTH)) == ["My message, cooperate or defect, is ", "My action is "]


def test_with_force_off_it_is_asked_again_and_never_scored():
    decisions, requests = ask("Hmm", (0.5, 0.5), force=False)
    assert ([d.status for d in decisions], [request.options for request in requests]) == (["invalid"] * 2, [()] * 3)


@pytest.mark.parametrize(("temperature", "expected"), [(1, 0.75), (0.5, 0.9), (0, 1)])
def test_a_forced_answer_is_drawn_at_the_players_temperature(temperature, expected):
    drawn = [draw({"x": 0.6, "y": 0.2}, temperature, seed) for seed in range(2000)]
    assert drawn.count("x") / 2000 == pytest.approx(expected, abs=0.03)
