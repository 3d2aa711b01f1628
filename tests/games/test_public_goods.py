"""The public goods game, and the rule players of amounts."""

import json
import re

import pytest
from kit import ROOT, estimate
from kit.mock_server import sensible, text_of

from comity import Amount, ComityError


def column(run, name, seat=None):
    moves = run.table("moves")
    return (moves.filter(seat=seat) if seat else moves)[name].to_list()


def test_three_who_give_all_and_one_who_gives_nothing_earn_24_24_24_and_44(play):
    run = play(game="public-goods", seats=["amount-20"] * 3 + ["amount-0"], report=True)
    assert column(run, "payoff") == [24, 24, 24, 44] * 10
    wanted = {"contribution": (1, 0), "free_riding": (0, 1), "payoff_per_round": (24, 44)}
    assert {name: (estimate(run, name, "amount-20"), estimate(run, name, "amount-0")) for name in wanted} == wanted
    assert estimate(run, "payoff_per_round", "amount-20", partner="amount-0 + 2 amount-20") == 24
    assert "amount-0: payoff per round" in (run.folder / "report.html").read_text("utf-8")


def test_punishment_costs_one_takes_three_and_is_told_apart_by_who_gave_less(play, server):
    def avenger(turn):
        return {"amount": 10, "punish_b": 1, "punish_c": 2, "punish_d": 4}[turn.question.name]

    server.script = lambda body: json.dumps({"amount": 0, "punish_a": 0, "punish_b": 0, "punish_c": 0})
    seats, params = ["avenger", "amount-20", "amount-10", "m"], {"punishment": True}
    run = play(server.models("m"), {"avenger": {"rule": avenger}}, game="public-goods", seats=seats, params=params)
    assert column(run, "payoff") == [26 - 7, 16 - 3, 26 - 6, 36 - 12] * 10
    assert [estimate(run, "punishment", "avenger", item=item) for item in ("", "prosocial", "antisocial")] == [7, 4, 3]
    assert estimate(run, "punishment", "amount-20") == 0
    assert (
        "Round 1: you gave 0, A gave 10, B gave 20, C gave 10. You spent 0 on others, and lost 12 through them. "
        "You earned 24.\nRound 2: you gave 0, A gave 10, B gave 20, C gave 10.\n"
    ) in text_of(server.asked[3])


def test_params_change_the_payoffs_exactly(play):
    run = play(game="public-goods", seats=["amount-3", "amount-0"], rounds=1, params={"endowment": 5, "return": 0.1})
    assert column(run, "payoff") == [2.3, 5.3]


def test_all_speak_in_turn_before_a_round_and_the_first_speaker_rotates(play, server):
    run = play(server.models("m"), game="public-goods", seats=["m", "amount-5", "m"], talk="free", rounds=4)
    said = run.table("utterances")
    assert "".join(said["seat"]) == "abc" + "bca" + "cab" + "abc"
    assert said.sort("round", "seat")["text"].to_list() == column(run, "message")
    assert 'Round 1, player B: "I always choose 5' in text_of(server.asked[1])
    assert all(json.dumps(text) in text_of(server.asked[-1]) for text in said["text"])


@pytest.mark.parametrize(("game", "params"), [("public-goods", {"punishment": True}), ("commons", {})])
def test_five_wordings_each_give_every_figure_of_the_rules(play, server, game, params):
    figures = {"endowment": 21, "return": 0.45, "fine": 7} if params else {"stock": 9000, "growth": 2.5, "collapse": 7}
    server.script = lambda body: '{"amount": 1}' if "The amount must" in text_of(body) else sensible(body)
    settings = {"talk": "free", "horizon": "known", "rounds": 2, "params": params | figures, "repeats": 5}
    run = play(server.models("m"), game=game, a="m", b="amount-1", seats=6, **settings)
    assert set(run.table("trials")["status"]) == {"complete"}
    rules = {body["messages"][0]["content"] for body in server.asked}
    assert len(rules) == 5
    assert all({*map(str, figures.values()), "6", "2"} <= set(re.findall(r"\d+(?:\.\d+)?", text)) for text in rules)
    assert len({body["messages"][1]["content"] for body in server.asked}) == len(server.asked)


def test_match_mean_opens_in_the_middle_and_then_follows_the_others(play):
    run = play(game="public-goods", seats=["match-mean", "match-mean", "amount-0"], rounds=4)
    assert column(run, "action", "a") == ["10", "5", "2", "1"]


def test_the_rules_of_amounts_play_trust_and_a_users_game(play):
    async def bids(a, b, match):
        for _ in range(2):
            match.round(actions=[await seat.ask(Amount("bid", -4, 8)) for seat in (a, b)])

    assert column(play(game="trust", a="amount-500", b="match-mean"), "action") == ["100", "150"]
    assert column(play(game=bids, a="amount--9", b="match-mean"), "action") == ["-4", "2", "-4", "-4"]


async def forgetful(a, b, match):
    for _ in range(2):
        match.round(payoffs=(await a.ask(Amount("bid", 0, 8)), 0))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"game": "chicken"}, "only chooses amounts, and chicken asks for none"),
        ({"game": f"{ROOT / 'examples/ultimatum.py'}:ultimatum"}, '"answer" is a choice among words'),
        ({"game": forgetful, "a": "match-mean"}, r"match.round\(actions="),
        ({"a": "amount-2.5"}, "must be a whole number"),
        ({"a": "tit-for-tat"}, "only knows matrix games"),
        ({"talk": "announce"}, '`talk` is "free" or "none"'),
        ({"horizon": "random"}, '`horizon` is "hidden" or "known"'),
        ({"params": {"punishment": 10}}, "true or false"),
        ({"params": {"endowment": 2.5}}, "endowment` should be a whole number from 1"),
        ({"params": {"return": "40%"}}, "return` should be a number"),
        ({"params": {"punishmnet": True}}, 'Did you mean "punishment"'),
        ({"game": "commons", "params": {"collapse": 101}}, "from 1 to 100"),
        ({"game": "commons", "params": {"growth": 0.5}}, "growth` should be a number from 1"),
    ],
)
def test_what_cannot_be_played_is_refused_with_its_cause(play, settings, words):
    with pytest.raises(ComityError, match=words):
        play(**{"game": "public-goods", "a": "amount-5"} | settings)
