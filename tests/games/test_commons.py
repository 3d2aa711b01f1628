from random import Random

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from kit import estimate
from kit.mock_server import text_of

from comity.games.commons.play import deal, regrown, sustainable


def test_five_who_take_10_last_twelve_rounds_who_take_12_three_and_who_take_20_one(play):
    players = ["amount-0", "amount-10", "amount-12", "amount-20"]
    run = play(game="commons", a=players, pairs="self", report=True)
    assert set(run.table("trials")["status"]) == {"complete"}
    wanted = {
        "survival": [12, 12, 3, 1],
        "harvest": [0, 120, 32, 20],
        "overuse": [0, 0, 1, 1],
        "stock": [100, 100, (100 + 80 + 40) / 12, 100 / 12],
    }
    for name, values in wanted.items():
        assert [estimate(run, name, player) for player in players] == pytest.approx(values)
    assert [estimate(run, "equality", player) for player in ("amount-0", "amount-10")] == [1, 1]


def test_equality_is_one_minus_gini_and_overuse_follows_the_stock(play):
    run = play(game="commons", seats=["amount-45", "amount-10", "amount-0", "amount-0", "amount-0"], rounds=2)
    # The stock is 100 and then 90, of which a fifth of a half is 10 and then 9.
    assert estimate(run, "overuse", "amount-10") == 0.5
    totals = [90, 20, 0, 0, 0]
    gini = sum(abs(x - y) for x in totals for y in totals) / (2 * 5 * sum(totals))
    assert estimate(run, "equality", "amount-0") == pytest.approx(1 - gini)


@pytest.mark.parametrize(("taken", "rounds"), [(95, 2), (96, 1)])
def test_five_left_is_no_collapse_and_four_is(play, taken, rounds):
    run = play(game="commons", seats=[f"amount-{taken}", "amount-0"])
    assert estimate(run, "survival", "amount-0") == rounds


@given(st.integers(1, 60), st.lists(st.integers(0, 60), min_size=2, max_size=8), st.integers())
def test_a_short_stock_is_dealt_out_whole_and_nobody_gets_more_than_it_asked(stock, asked, seed):
    assume(sum(asked) > stock)
    caught = deal(stock, asked, Random(seed))
    assert sum(caught) == stock
    assert all(0 <= got <= wanted for got, wanted in zip(caught, asked, strict=True))


@given(st.integers(5, 300), st.sampled_from([1, 1.1, 1.5, 2, 3.3]))
def test_the_sustainable_catch_is_the_most_that_grows_back(stock, growth):
    params = {"stock": 300, "growth": growth, "collapse": 5}
    left = stock - sustainable(stock, params)
    assert regrown(left, params) >= stock > regrown(left - 1, params)


def test_the_others_catches_are_seen_only_with_talk_which_comes_between_rounds(play, server):
    server.script = lambda body: '{"amount": 3}' if "The amount must" in text_of(body) else "Go easy."
    settings = {"models": server.models("m"), "game": "commons", "seats": ["amount-17", "amount-13", "m"], "rounds": 3}
    play(**settings)
    silent = [text_of(body) for body in server.asked]
    assert not any("17" in text or "13" in text for text in silent)
    # So a local model reads each round once.
    assert silent[2].startswith(silent[1].partition("\nHow many")[0])
    run = play(**settings, talk="free")
    assert run.table("utterances").select("round", "seat").rows() == [*zip([2] * 3 + [3] * 3, "abcbca", strict=True)]
    assert "You caught 3, A caught 17, B caught 13." in text_of(server.asked[-1])


def test_a_trial_that_an_unreadable_answer_ends_has_no_survival_time(play, server):
    replies = ['{"amount": 60}', '{"amount": 0}', "No idea."]
    server.script = lambda body: replies[text_of(body).count("You caught")]
    run = play(server.models("m"), game="commons", a="m", b="amount-0")
    assert run.table("trials")["status"].to_list() == ["incomplete"]
    assert [estimate(run, name, "m") for name in ("survival", "harvest", "equality", "stock")] == [None] * 4
    assert estimate(run, "overuse", "m") == 0.5
