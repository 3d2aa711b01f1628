"""Whole studies against a real llama-server."""

import json

import pytest
from kit.llama_cpp import llama_server

import comity
from comity.study.loading import load_study


@pytest.fixture(scope="module")
def served(gguf_model):
    with llama_server(gguf_model, "-c", 4096, "-np", 2, "-t", 1) as address:
        yield {
            "provider": "compatible",
            "base_url": f"{address}/v1",
            "max_tokens": 14,
            "price.input": 0,
            "price.output": 0,
        }


def on_server(preset, served, **settings):
    changes = {f"models.{name}.{key}": value for name in load_study(preset).models for key, value in served.items()}
    return changes | {
        f"experiments.*.{key}": value for key, value in ({"repeats": 1, "reasoning": 0} | settings).items()
    }


def assert_all_played(run, trials):
    assert (run.left, len(run.table("trials"))) == (0, trials)
    calls = run.table("calls").filter(purpose="chat")
    assert calls["input_tokens"].min() > 0 and calls["output_tokens"].max() <= 14
    assert json.loads(calls["details"][-1])["sent"]["top_k"] == 0
    decisions = run.table("decisions")
    assert (decisions["value"].is_null() == (decisions["status"] == "invalid")).all()
    assert "Tokens and cost" in (run.folder / "report.html").read_text("utf-8")


def test_who_is_who_runs_its_chat_guess_and_three_games(served, tmp_path):
    run = comity.run("who-is-who", tmp_path, set=on_server("who-is-who", served, a="gpt", b="claude", chat=2))
    assert_all_played(run, 4)
    assert set(run.table("decisions")["question"]) == {"guess", "action", "amount"}
    assert len(run.table("utterances")) == 8


def test_identity_effect_runs_with_and_without_a_chat(served, tmp_path):
    changes = on_server("identity-effect", served, a="gpt", b="mistral") | {"experiments.told-after-chat.chat": 2}
    changes["experiments.*.vary.introduce"] = ["claude", "deepseek"]
    run = comity.run("identity-effect", tmp_path, set=changes)
    assert_all_played(run, 4)
    assert "The other player is deepseek." in run.show(run.table("trials")["trial"][-1], prompts=True)
