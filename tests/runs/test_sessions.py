"""An agent that remembers hears each thing once, and a trial that is cut starts again."""

import sqlite3
from contextlib import closing

import pytest
from kit import moves
from kit.agents import COOPERATE, GAME, by_session, in_python, over_http, said
from kit.mock_server import MockServer, Raw, error, sensible

import comity
from comity import Choice, Text


@pytest.mark.parametrize("more", [{}, {"talk": "free"}, {"talk": "announce"}, {"introduce": "truth"}], ids=str)
@pytest.mark.parametrize("own", ["persona", "system_file"])
def test_the_rules_and_each_past_round_are_told_once(play, server, tmp_path, more, own):
    (tmp_path / "system.txt").write_text("You are Ada.")
    player = {"model": "bot", own: "You are Ada." if own == "persona" else tmp_path / "system.txt"}
    models = over_http(server, lambda _: said(f"<comms>cooperate</comms>{COOPERATE}"))
    assert not play(models, {"p": player}, a="p", b="p", rounds=4, **more).left
    assert len(by_session(server)) == 2
    for heard in map("\n".join, by_session(server).values()):
        assert [heard.count(words) for words in ("You are Ada.", "two prisoners", "you chose")] == [1, 1, 3]


def test_a_chat_gives_each_turn_once_and_conditions_do_not_share_it(play, server):
    models = over_http(server, lambda body: said(f"Line {len(by_session(server)[body['user']])}. {COOPERATE}"))
    play(models, a="bot", b="bot", chat=4, rounds=2, vary={"noise": [0, 0.1]})
    sessions = by_session(server).values()
    assert [len(messages) for messages in sessions] == [4] * 4
    for heard in map("\n".join, sessions):
        assert [heard.count(words) for words in ("Start a chat", "Line 1", "Line 2", "chat is over")] == [1] * 4


def test_a_retry_is_a_reminder_alone_and_so_is_one_after_mere_thought(play, server):
    replies = ["<think>Well.</think>", "Hello.", "Hmm.", COOPERATE]
    models = over_http(server, lambda _: said(replies.pop(0)))
    models["f"] = in_python(lambda messages: COOPERATE)["bot"]
    play(models, a="bot", b="f", chat=1, rounds=1)
    (heard,) = by_session(server).values()
    assert [text.startswith("I could not read") for text in heard] == [False, True, False, True]


def test_dialogue_is_told_once_and_a_fact_that_repeats_is_told_again(play):
    heard = []

    async def talks(a, b, match):
        """Haggle."""
        for _ in range(3):
            match.say(None, "Going once.")
            match.say(a, await a.ask(Text("pitch"), their_last="no"))
            await match.together(a.ask(Choice("x", ["go", "stop"])), a.ask(Choice("y", ["go", "stop"])))

    class Bot:
        def __init__(self, session):
            heard.append(f"<{len(session)}>")

        def __call__(self, text):
            heard.append(text)
            return "Buy it." if "pitch" in text else '{"x": "go", "y": "go"}'

    play(in_python(Bot), game=talks, a="bot", b="bot")
    counted = ("<36>", "Haggle", "Going once", "their_last", "Buy it", "your x", "your y")
    assert ["\n".join(heard).count(words) for words in counted] == [1, 1, 3, 3, 0, 3, 3]


@pytest.mark.parametrize("fault", [error(500, "oops"), error(503, "busy"), Raw(0), Raw(200, "{}", drip=0.6)])
def test_a_message_that_may_have_been_heard_is_not_sent_again_in_its_session(play, server, caplog, tmp_path, fault):
    models = over_http(server, lambda _: fault if len(server.requests) == 2 else said(COOPERATE), timeout=0.4)
    run = play(models, **GAME, report=not fault.status)
    assert [len(set(heard)) for heard in by_session(server).values()] == [2, 3]
    assert (moves(run, "action_a"), run.table("calls")["purpose"].to_list()) == ("CCC", ["abandoned", *["action"] * 3])
    assert "started again in a new session" in caplog.text
    assert fault.status or "start again in a new session" in (tmp_path / "run/report.html").read_text("utf-8")


def test_a_request_that_was_turned_away_is_sent_again_in_its_session(play, server):
    play(over_http(server, lambda _: error(429, "wait") if len(server.requests) == 2 else said(COOPERATE)), **GAME)
    assert [len(heard) for heard in by_session(server).values()] == [4]


def test_a_service_that_loses_every_session_is_stopped(play, server, caplog):
    run = play(over_http(server, lambda _: error(500, f"id {len(server.requests)}"), concurrency=4), **GAME, repeats=50)
    assert (run.left, "was stopped" in caplog.text, len(server.requests) < 120) == (50, True, True)


@pytest.mark.parametrize(("again", "asked"), [(COOPERATE, 3), ("<ans>defect</ans>", 5)])
def test_a_failed_trial_starts_again_and_its_partner_is_paid_only_for_what_differs(play, server, again, asked):
    with MockServer() as partner:
        partner.script = sensible
        failing = over_http(server, lambda _: error(400, "no") if len(server.requests) == 3 else said(COOPERATE))
        assert play(failing | partner.models("m"), **GAME | {"b": "m"}).left == 1
        run = play(over_http(server, lambda _: said(again)) | partner.models("m"), **GAME | {"b": "m"})
        assert (run.left, len(partner.asked), len(run.table("calls").filter(purpose="action"))) == (0, asked, 6)
    assert [len(heard) for heard in by_session(server).values()] == [3, 3]


def test_a_trial_whose_every_reply_is_stored_is_finished_without_the_agent(play, server, tmp_path):
    play(over_http(server), **GAME)
    with closing(sqlite3.connect(tmp_path / "run/run.db")) as database:
        tables = ("moves", "decisions", "measures")
        database.executescript("UPDATE trials SET status = 'pending';" + "".join(f"DELETE FROM {t};" for t in tables))
    assert (moves(play(over_http(server), **GAME), "action_a"), len(server.requests)) == ("CCC", 3)


def test_another_folder_has_other_sessions_and_a_judge_has_one_for_each_text(play, server, tmp_path):
    for out in ("one", "two"):
        play(over_http(server, lambda _: said(f"Why {len(server.requests)}. {COOPERATE}")), **GAME, out=out)
    server.script = lambda _: said('{"label_1": "yes"}')
    assert not comity.judge(tmp_path / "one", labels="kind").left
    assert [len(heard) for heard in by_session(server).values()] == [3, 3, 1, 1, 1]
