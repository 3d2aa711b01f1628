"""A team's own Python as a model."""

import asyncio
import functools
import sqlite3
import sys
import threading

import pytest
from kit import ROOT, moves
from kit.agents import COOPERATE, GAME, in_python, stored_bytes
from kit.llama_cpp import llama_server
from kit.mock_server import completion

import comity


def plain(messages):
    return COOPERATE if "Round 1" in messages[-1]["content"] else "<ans>defect</ans>"


async def awaited(messages):
    return plain(messages)


class Remembering:
    def __init__(self):
        self.memory = sqlite3.connect(":memory:")

    def __call__(self, text):
        self.memory.execute("PRAGMA user_version")
        first, self.met = not hasattr(self, "met"), True
        return "<ans>defect</ans>" if first else COOPERATE


class AsyncRemembering(Remembering):
    async def __call__(self, text):
        return super().__call__(text)


@pytest.mark.parametrize(
    "agent", [plain, awaited, lambda said: awaited(said), functools.partial(plain), Remembering, AsyncRemembering]
)
def test_every_form_of_agent_plays_and_is_not_asked_again_by_the_next_run(play, agent):
    for _ in range(2):
        run = play(in_python(agent), **GAME, repeats=2, top={"budget": 0.01})
        assert (moves(run, "action_a"), len(run.table("calls"))) == ("DCCDCC", 6)


def test_plain_functions_run_side_by_side_up_to_the_concurrency(play):
    meeting, inside, most = threading.Barrier(8, timeout=20), [], []

    def agent(messages):
        inside.append(1)
        meeting.wait()
        most.append(len(inside))
        inside.pop()
        return COOPERATE

    assert not play(in_python(agent, concurrency=8), **GAME, repeats=16).left
    assert max(most) == 8


def test_an_unreadable_answer_is_asked_again_and_thought_is_no_answer(play):
    def agent(messages):
        return f"<think>{COOPERATE}</think>" + ("<ans>defect</ans>" if len(messages) > 2 else "Hmm.")

    run = play(in_python(agent), **GAME)
    assert moves(run, "action_a") == "DDD"
    assert set(run.table("decisions").filter(seat="a")["status"]) == {"retried"}
    assert set(run.table("calls")["thought"]) == {COOPERATE}


def test_an_exception_fails_its_trial_names_its_line_hides_keys_and_is_retried(play, tmp_path, caplog, monkeypatch):
    (tmp_path / "bot.py").write_text("import tools\ndef reply(messages):\n    return tools.look_up()\n")
    (tmp_path / "tools.py").write_text(
        "import os\ndef look_up():\n    if key := os.environ.pop('SHOP_TOKEN', ''):\n"
        f"        os.environ['OLD_TOKEN'] = key\n        raise KeyError(key)\n    return {COOPERATE!r}\n"
    )
    monkeypatch.setenv("SHOP_TOKEN", "very-secret-1234")
    monkeypatch.setenv("OLD_TOKEN", "")
    models = in_python(f"{tmp_path}/bot.py:reply", concurrency=1)
    assert play(models, **GAME, repeats=3).left == 1
    assert "tools.py, line 5: KeyError: '[key]'" in caplog.text
    assert b"very-secret" not in stored_bytes(tmp_path / "run")
    assert play(models, **GAME, repeats=3).left == 0


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        (lambda messages: 1 / 0, "ZeroDivisionError"),
        (lambda messages: 1 / 0 if "Round 2" in messages[-1]["content"] else COOPERATE, "ZeroDivisionError"),
        (lambda messages: sys.exit(3), "SystemExit"),
        (lambda messages: None, "returned None. It should return its reply as a string"),
        (lambda messages: {"content": COOPERATE}, "returned a value of type dict"),
    ],
)
def test_the_same_fault_again_and_again_stops_the_agent(play, caplog, agent, words):
    run = play(in_python(agent, concurrency=1), **GAME, repeats=40)
    assert (run.left, 'The model "bot" was stopped' in caplog.text, words in caplog.text) == (40, True, True)
    assert len(run.table("trials").filter(status="failed")) < 12


@pytest.mark.parametrize("is_async", [False, True])
def test_an_agent_that_hangs_is_timed_out_and_asked_again(play, is_async):
    calls, over = [], threading.Event()

    def blocks(messages):
        calls.append(1)
        return "late" if len(calls) == 1 and over.wait() else COOPERATE

    async def waits(messages):
        calls.append(1)
        return await asyncio.sleep(1000 * (len(calls) == 1), COOPERATE)

    run = play(in_python(waits if is_async else blocks, timeout=0.3), **GAME)
    over.set()
    assert moves(run, "action_a") == "CCC"


def test_a_dry_run_calls_no_agent():
    calls = []
    study = {
        "models": in_python(lambda said: calls.append(said)),
        "experiments": [GAME | {"game": "prisoners-dilemma"}],
    }
    assert (comity.dry_run(study)["calls"][0] > 0, calls) == (True, [])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"id": "bot.py"}, 'as "file.py:function"'),
        ({"id": "nowhere.py:reply"}, "no such file"),
        ({"id": lambda: ""}, "def reply(messages)"),
        ({"id": type("Mute", (), {})}, "needs a method `def __call__"),
        ({"id": type("Needy", (Remembering,), {"__init__": lambda self, key: None})}, "made with no argument"),
        ({"id": plain, "provider": "openai"}, 'needs provider = "python"'),
        ({"id": "bot.py:reply", "provider": "local"}, 'Set provider = "python"'),
        ({"id": plain, "reply": "text"}, 'of provider = "http" alone'),
        ({"id": plain, "dtype": "float32"}, "not a setting of an agent"),
    ],
)
def test_a_mistake_is_named_before_the_run(play, settings, words):
    with pytest.raises(comity.ComityError) as raised:
        play({"bot": {"provider": "python"} | settings}, **GAME)
    assert words in str(raised.value)


@pytest.fixture
def example(tmp_path):
    """A copy, which is loaded anew and so reads this test's environment."""
    text = (ROOT / "examples/agents/buyer.py").read_text("utf-8")
    assert len(text.partition("class Buyer")[2].splitlines()) <= 20
    (tmp_path / "buyer.py").write_text(text)
    return in_python(f"{tmp_path}/buyer.py:Buyer")


def test_the_example_uses_its_tool_and_remembers(play, example, server, monkeypatch):
    use = {"id": "1", "type": "function", "function": {"name": "room_left", "arguments": '{"price": 7, "limit": 5}'}}
    replies = [completion(None, "tool_calls", {"tool_calls": [use]}), *[completion(COOPERATE)] * 3]
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": "local"}
    for reply in replies:
        reply.body |= head
        reply.body["choices"][0]["index"], reply.body["usage"]["total_tokens"] = 0, 110
    server.script = lambda _: replies.pop(0)
    monkeypatch.setenv("LLM_URL", server.url)
    assert moves(play(example, **GAME), "action_a") == "CCC"
    seen = str(server.requests[-1]["messages"])
    assert [seen.count(words) for words in ("two prisoners", "$2 over the limit", "Round 1", "Round 2")] == [1] * 4


def test_the_example_plays_through_llama_server(play, example, gguf_model, monkeypatch):
    with llama_server(gguf_model, "-c", 4096, "-t", 1, "--temp", 0) as address:
        monkeypatch.setenv("LLM_URL", f"{address}/v1")
        monkeypatch.setenv("LLM_MAX_TOKENS", "12")
        partner = {"provider": "compatible", "base_url": f"{address}/v1", "id": "small", "max_tokens": 12}
        run = play(example | {"m": partner}, game="guess", a="bot", b="m", chat=3)
    assert not run.left
    assert [bool(text) for text in run.table("utterances")["text"]] == [True] * 3
    own = run.table("calls").filter(model="bot")
    assert (own["purpose"][:3].to_list(), own["details"].n_unique()) == (["chat", "chat", "guess"], 1)
