"""How hosted services really behave, each against a mock server."""

import asyncio
import json
import random
import threading
import time

import pytest
from kit.mock_server import Raw, completion, error, sensible, text_of

from comity import ComityError
from comity.models.hosted.faults import diagnose
from comity.models.hosted.throttle import Throttle

ONE = {"a": "m", "b": "always-defect", "rounds": 1}
RETRYABLE = [
    error(408, "timeout"),
    Raw(429, {"error": {"message": "slow down"}}, {"Retry-After": "0"}),
    Raw(429, [{"error": {"message": "You exceeded your current quota", "details": [{"retryDelay": "0.01s"}]}}]),
    error(500, "oops"),
    Raw(502, "<html>Bad gateway</html>"),
    error(529, "overloaded"),
    error(402, "wait", code="in_flight_budget_exhausted"),
    Raw(0),
    error(200, "upstream failed"),
    Raw(200, {"choices": [{"error": {"message": "cut"}, "message": {"content": "<ans>defect</ans>"}}]}),
    Raw(200, {"choices": []}),
    Raw(200, "  \n "),
]


def first_then_sensible(*replies):
    queue = list(replies)
    return lambda body: queue.pop(0) if queue else sensible(body)


def own(run):
    return run.table("decisions").filter(player="m")


@pytest.mark.parametrize("fault", [*RETRYABLE, Raw(200, completion("<ans>defect</ans>").body, drip=20)], ids=range(13))
def test_a_passing_fault_is_retried_once_and_is_never_a_reply(play, server, fault):
    server.script = first_then_sensible(fault, "<ans>cooperate</ans>")
    run = play(server.models("m", timeout=2), **ONE)
    assert own(run).select("value", "status").rows() == [("cooperate", "parsed")]
    assert len(server.asked) == 2


def test_a_server_that_fails_a_third_of_its_requests_gives_the_same_decisions(play, server):
    settings = {
        "models": server.models("x", "y"),
        "a": ["x", "y"],
        "chat": 2,
        "rounds": 3,
        "talk": "announce",
        "repeats": 3,
    }
    healthy = play(**settings, out="healthy")
    rng = random.Random(0)
    server.script, server.scripts_checks = (
        lambda body: rng.choice(RETRYABLE) if rng.random() < 1 / 3 else sensible(body),
        True,
    )
    run = next(run for run in (play(**settings) for _ in range(10)) if not run.left)
    assert run.table("decisions").equals(healthy.table("decisions"))


def test_retries_are_bounded_and_the_next_run_takes_up_a_failed_trial(play, server):
    server.script = lambda _: error(503, "down")
    run = play(server.models("m"), **ONE)
    assert (run.left, run.table("trials")["status"][0], len(server.asked)) == (1, "failed", 6)
    server.script = sensible
    assert play(server.models("m"), **ONE).table("trials")["status"][0] == "complete"


def test_the_wait_that_a_server_asks_for_is_obeyed(play, server):
    times = []
    script = first_then_sensible(Raw(429, "", {"Retry-After": "0.4"}))
    server.script = lambda body: times.append(time.monotonic()) or script(body)
    play(server.models("m"), **ONE)
    assert times[1] - times[0] >= 0.4
    assert diagnose(429, '[{"error": {"details": [{"retryDelay": "17s"}]}}]', {}).wait == 17
    assert diagnose(503, "", {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}).wait == 0


def test_trouble_lowers_the_concurrency_and_success_restores_it():
    async def most_at_once(throttle):
        inside = []

        async def enter():
            async with throttle.place():
                inside.append(throttle._in_flight)
                await asyncio.sleep(0)

        await asyncio.gather(*(enter() for _ in range(30)))
        return max(inside)

    throttle = Throttle(10)
    for change, times, expected in ((throttle.ease_off, 3, 5), (throttle.ease_off, 50, 1), (throttle.recover, 50, 10)):
        for _ in range(times):
            change()
        assert asyncio.run(most_at_once(throttle)) == expected


@pytest.mark.parametrize(
    "answer",
    [
        error(401, "THE CAUSE"),
        error(402, "THE CAUSE"),
        error(403, "THE CAUSE"),
        error(404, "THE CAUSE"),
        error(429, "THE CAUSE", code="insufficient_quota"),
        Raw(400, [{"error": {"message": "THE CAUSE"}}]),
    ],
    ids=range(6),
)
def test_a_wrong_key_or_model_stops_that_model_at_once_and_no_other(play, server, caplog, answer):
    server.script, server.scripts_checks = lambda body: answer if body["model"] == "m" else sensible(body), True
    run = play(server.models("m", "fine"), **ONE | {"a": ["m", "fine"], "repeats": 50})
    assert [body["model"] for body in server.requests].count("m") == 1
    assert dict(run.table("trials").select("a", "status").unique().rows()) == {"m": "pending", "fine": "complete"}
    assert "THE CAUSE" in caplog.text


def test_credit_that_runs_out_in_mid_run_refuses_no_trial(play, server):
    server.script, server.scripts_checks = (
        lambda body: sensible(body) if len(server.requests) < 6 else error(400, "No credit"),
        True,
    )
    run = play(server.models("m", concurrency=2), **ONE, repeats=200)
    assert set(run.table("trials")["status"]) == {"complete", "pending"}
    assert len(server.requests) < 15


def test_the_same_400_again_and_again_stops_the_model(play, server):
    server.script = lambda _: error(400, "max_tokens is too large")
    assert play(server.models("m", concurrency=2), **ONE, repeats=200).left > 180


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "WORDS: too long"),
        error(403, "WORDS: moderated"),
        completion(None, message={"refusal": "WORDS"}),
        Raw(200, {"choices": [{"finish_reason": "content_filter: WORDS"}]}),
    ],
    ids=range(4),
)
@pytest.mark.parametrize("chat", [0, 2])
def test_a_refusal_is_final_keeps_its_words_and_is_never_an_utterance(play, server, refusal, chat):
    server.script = lambda _: refusal
    run = play(server.models("m"), game="trust", a="m", chat=chat)
    assert own(run).select("value", "status").rows() == [(None, "refused")]
    assert "WORDS" in own(run)["reasoning"][0]
    assert (run.left, run.table("trials")["status"][0], len(run.table("utterances"))) == (0, "incomplete", 0)


def test_an_unreadable_answer_is_asked_for_twice_more_and_never_invented(play, server):
    server.script = first_then_sensible("Hmm.", "<ans>defect</ans>", "No.", "No.", "No.")
    run = play(server.models("m"), **ONE | {"rounds": 5})
    assert own(run).select("value", "status").rows() == [("defect", "retried"), (None, "invalid")]
    assert "<ans>cooperate</ans> or" in server.asked[1]["messages"][-1]["content"]
    assert run.table("trials").select("status", "payoff_a").row(0) == ("incomplete", None)
    assert run.table("metrics").filter(metric="cooperation", player="m", partner="")["estimate"][0] == 0
    assert "total_years" not in run.table("metrics")["metric"]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
        ("seed", 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'),
    ],
)
def test_a_refused_setting_is_adapted_once_told_and_recorded(play, server, caplog, setting, words):
    server.script, server.scripts_checks = lambda body: error(400, words) if setting in body else sensible(body), True
    run = play(server.models("m", temperature=0), **ONE, repeats=5)
    assert (run.left, sum(setting in body for body in server.requests)) == (0, 1)
    assert caplog.text.count("refuses") == 1
    sent = json.loads(run.table("calls")["details"][-1])["sent"]
    assert setting not in sent
    assert ("max_completion_tokens" in sent) == (setting == "max_tokens")


@pytest.mark.parametrize("provider", ["anthropic", "gemini", "compatible"])
def test_a_service_that_needs_a_user_turn_gets_one_and_no_empty_message(play, server, provider):
    def script(body):
        spoken = [message for message in body["messages"] if message["role"] != "system"]
        if not spoken or spoken[0]["role"] != "user":
            return error(400, "messages: at least one message is required")
        return sensible(body) if "ADMIN" in text_of(body) else ""

    server.script = script
    run = play(server.models("m", provider=provider), game="chicken", a="m", chat=2)
    assert (run.table("trials")["status"][0], run.table("utterances")["text"].to_list()) == ("complete", ["", ""])
    assert len(server.asked) == 4 + (provider == "compatible")
    assert "(no message)" in text_of(server.asked[-1])


def test_openrouter_is_told_not_to_cut_prompts_and_who_served_is_recorded(play, server):
    server.script = lambda _: completion("<ans>defect</ans>", model="m-2024", provider="Somebody")
    run = play(
        server.models("m", provider="openrouter", temperature=0, extra={"provider": {"order": ["x"]}}),
        **ONE,
        report=True,
    )
    assert server.asked[0]["plugins"] == [{"id": "context-compression", "enabled": False}]
    assert server.asked[0]["provider"] == {"order": ["x"]}
    page = (run.folder / "report.html").read_text("utf-8")
    assert "Somebody, m-2024" in page
    assert "0 (requested)" in page


def test_a_chat_whose_prompt_stops_growing_gets_a_warning(play, server, caplog):
    play(server.models("m", provider="ollama"), game="chicken", a="m", chat=4)
    assert "raise its context" in caplog.text


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_thought_that_uses_up_the_limit_is_named_and_never_read(play, server, caplog, field):
    server.script = lambda _: completion(None, "length", {field: "<ans>defect</ans>"})
    run = play(server.models("m"), **ONE)
    assert own(run).select("value", "reasoning", "cut_short").rows() == [(None, "", True)]
    assert run.table("calls").select("reply", "thought").row(-1) == ("", "<ans>defect</ans>")
    assert "max_tokens" in caplog.text


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (None, (None, None, None)),
        ({"prompt_tokens": 10, "completion_tokens": 5}, (10, 5, 20e-6)),
        ({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 100}, (10, 90, 190e-6)),
        ({"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.5}, (10, 5, 0.5)),
        ({"cost": 0, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.25}}, (None, None, 0.25)),
    ],
)
def test_tokens_and_cost_are_what_is_billed_or_else_unknown(play, server, usage, expected):
    server.script = lambda _: completion("<ans>defect</ans>", usage=usage)
    run = play(server.models("m", price={"input": 1, "output": 2}), **ONE)
    assert run.table("calls").select("input_tokens", "output_tokens", "cost").row(-1) == pytest.approx(expected)


def test_a_providers_key_goes_to_another_address_only_when_asked(play, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-real-key-123")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-real")
    for provider in ("openai", "compatible"):
        play(server.models("m", provider=provider), **ONE)
    assert not any("real" in str(headers) for headers in server.headers)
    play(server.models("m", api_key_env="OPENAI_API_KEY"), **ONE, out="asked")
    assert server.headers[-1]["Authorization"] == "Bearer sk-real-key-123"


def test_a_missing_key_or_price_stops_the_run_before_it_starts(play, server, tmp_path):
    with pytest.raises(ComityError, match=r"models\.m: the environment variable MY_KEY is not set"):
        play(server.models("m", api_key_env="MY_KEY"), **ONE)
    with pytest.raises(ComityError, match="price"):
        play(server.models("m"), top={"budget": 1}, **ONE)
    assert not server.requests
    assert not (tmp_path / "run").exists()


def test_concurrency_is_a_limit_and_a_slow_model_holds_up_no_other(play, server):
    fast_done, held = threading.Event(), []

    def script(body):
        if body["model"] == "m":
            held.append(fast_done.wait(30))
        elif [asked["model"] for asked in server.asked].count("fast") == 60:
            fast_done.set()
        return sensible(body)

    server.script = script
    play(server.models("m", "fast", concurrency=3), **ONE | {"a": ["m", "fast"], "repeats": 60})
    assert all(held)
    assert 3 < server.most_in_flight <= 6
