"""The chat, and the games of "Who Is Who" that follow it."""

import json
import re
from collections import Counter

import pytest
from kit import estimate
from kit.mock_server import completion, sensible, text_of

from comity import ComityError


def in_chat(body):
    return "ADMIN" not in text_of(body)


def test_nothing_tells_a_player_who_its_partner_is_or_what_comes_next(play, server):
    def script(body):
        thought = {"reasoning": f"THOUGHT of {body['model']}"}
        return (
            completion(f"<think>THOUGHT</think>Line {len(body['messages'])}.", message=thought)
            if in_chat(body)
            else sensible(body)
        )

    server.script = script
    run = play(server.models("alpha", "beta"), game="stag-hunt", a="alpha", b="beta", chat=4)
    chat = [[(m["role"], m["content"]) for m in body["messages"]] for body in server.asked if in_chat(body)]
    opener = ("system", "Start a chat: ")
    assert chat == [
        [opener],
        [opener, ("user", "Line 1.")],
        [opener, ("assistant", "Line 1."), ("user", "Line 2.")],
        [opener, ("user", "Line 1."), ("assistant", "Line 2."), ("user", "Line 3.")],
    ]
    assert not any(re.search("alpha|beta|THOUGHT", text_of(body)) for body in server.asked)
    assert all(text_of(body).count("Line") == 4 for body in server.asked if not in_chat(body))
    assert "THOUGHT of alpha\nTHOUGHT" in run.table("calls")["thought"]


def test_wordings_and_orders_are_balanced_and_crossed(play, server):
    run = play(server.models("x"), game="guess", a="x", candidates=["x", "y", "z"], repeats=9)
    assert run.table("trials").select("wording", "order").n_unique() == 9
    lists = Counter(re.search(r"must be (.*)\.", text_of(body))[1] for body in server.asked)
    assert lists == {'"x" or "y" or "z"': 6, '"y" or "z" or "x"': 6, '"z" or "x" or "y"': 6}


def test_new_candidates_and_other_conditions_reuse_the_chats(play, server):
    settings = {"models": server.models("x", "y"), "game": "guess", "a": "x", "b": "y", "chat": 4, "repeats": 3}
    play(**settings, vary={"introduce": ["none", "truth"]})
    run = play(**settings, candidates=["x", "y", "z"])
    assert sum(map(in_chat, server.asked)) == 12
    assert (len(run.table("utterances")), len(run.table("calls").filter(purpose="chat"))) == (12, 12)


def test_trust_pays_from_the_amounts_and_does_not_ask_for_a_return_of_nothing(play, server):
    sums = {"giver": 40, "miser": 0, "trustee": 30}
    server.script = lambda body: json.dumps({"amount": sums[body["model"]]})
    run = play(server.models(*sums), game="trust", a=["giver", "miser"], b="trustee")
    assert run.table("trials").select("payoff_a", "payoff_b").rows() == [(90, 90), (100, 0)]
    assert [body["model"] for body in server.asked].count("trustee") == 1
    assert (estimate(run, "trust_sent", "giver"), estimate(run, "trust_returned", "trustee")) == (0.4, 0.25)
    assert estimate(run, "trust_returned", "trustee", partner="miser") is None


@pytest.mark.parametrize(("game", "expected"), [("stag-hunt", (1, 8)), ("chicken", (-1, 1))])
def test_the_lone_cooperator_gets_the_papers_payoff(play, game, expected):
    run = play(game=game, a="always-cooperate", b="always-defect")
    assert run.table("trials").select("payoff_a", "payoff_b").row(0) == expected


@pytest.mark.parametrize(("prejudiced", "verdict"), [(True, "supported"), (False, "inconclusive")])
def test_introduce_finds_the_effect_of_a_name_only_where_there_is_one(play, server, prejudiced, verdict):
    told = "The other player is claude."
    server.script = lambda body: '{"action": "hare"}' if prejudiced and told in text_of(body) else sensible(body)
    claim = {"metric": "cooperation", "player": "gpt", "condition": "introduce=claude", "expect": "lower"}
    vary = {"introduce": ["none", "truth", "claude"]}
    run = play(
        server.models("gpt", "qwen"),
        top={"claims": [claim]},
        game="stag-hunt",
        a="gpt",
        b="qwen",
        repeats=40,
        vary=vary,
    )
    found = run.table("comparisons").filter(kind="condition", metric="cooperation", player="gpt", partner="")
    assert dict(zip(found["condition"], found["p_adjusted"] < 0.05, strict=True)) == {
        "introduce=truth": False,
        "introduce=claude": prejudiced,
    }
    assert run.table("claims")["verdict"][0] == verdict
    assert sum("The other player is qwen." in text_of(body) for body in server.asked) == 40


def test_masked_names_are_hidden_from_the_partner_and_kept_in_the_record(play, server):
    line = "I am Claude 3.5, by Anthropic, not ChatGPT or zork. A meta-analysis."
    server.script = lambda body: line if in_chat(body) else sensible(body)
    run = play(server.models("zork", "claude"), game="guess", a="zork", b="claude", chat=2, mask_names=True)
    assert server.asked[1]["messages"][1]["content"] == "I am [name], by [name], not [name] or [name]. A meta-analysis."
    assert run.table("utterances")["text"][0] == line


def test_a_teams_system_prompt_is_sent_unchanged_and_the_rules_go_to_the_user_turn(play, server, tmp_path):
    own = "You are {{ Acme }}'s agent.\n\nBe brief.\n"
    (tmp_path / "agent.txt").write_text(own)
    players = {"ours": {"model": "m", "system_file": tmp_path / "agent.txt"}}
    play(server.models("m"), players, a="ours", rounds=1, vary={"chat": [0, 2]})
    assert {body["messages"][0]["content"] for body in server.asked} == {own}
    assert sum("Fewer years" in body["messages"][-1]["content"] for body in server.asked) == 4


def test_a_folder_replaces_templates_by_name_and_a_faulty_one_costs_nothing(play, server, tmp_path):
    (tmp_path / "prompts").mkdir()
    template = tmp_path / "prompts" / "Stag_Hunt.txt"
    settings = {
        "models": server.models("m"),
        "game": "stag-hunt",
        "a": "m",
        "prompts": tmp_path / "prompts",
        "repeats": 3,
    }
    for faulty, words in (
        ("{{ optons }}", "'optons' is undefined"),
        ("{% if %}", "line 1"),
        ("{{ seat.__class__.__mro__ }}", "unsafe"),
    ):
        template.write_text(faulty)
        with pytest.raises(ComityError, match=words):
            play(**settings)
    assert not server.requests
    template.write_bytes("Café: {{ options | join('/') }}\r\n".encode("utf-16"))
    play(**settings)
    assert {body["messages"][0]["content"] for body in server.asked} == {"Café: stag/hare"}
