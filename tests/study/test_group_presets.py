"""The presets for groups, claims about a group, and published figures."""

import pytest
from kit import estimate

import comity
from comity import ComityError
from comity.study.loading import load_study
from comity.study.source import parse, preset_text


def test_the_commons_preset_steers_from_none_to_five_players():
    lineups = load_study("commons").experiments["commons"].lineups()
    assert sorted(sum(bool(player.steer) for player in lineup) for lineup in lineups) == [0, 1, 2, 3, 4, 5]


def test_every_figure_of_human_baselines_has_a_result_to_stand_beside(server, tmp_path):
    study = parse(preset_text("human-baselines"), "preset") | {"models": server.models("smol")}
    run = comity.run(
        study, tmp_path, set={"experiments.*.repeats": 1, "experiments.public-goods.rounds": 1}, report=False
    )
    measured = set(run.table("metrics").select("experiment", "condition", "metric").rows())
    references = load_study(study).references
    assert {(one.experiment, one.condition, one.metric) for one in references} <= measured
    assert all(one.design for one in references)
    assert [one.value * 20 for one in references[:4]] == pytest.approx([10.6, 4.4, 10.6, 12.9])


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"metric": "contributoin"}, 'Did you mean "contribution"'),
        ({"metric": "punishment"}, 'does not measure "punishment"'),
        ({"value": 10.6}, "contribution runs from 0 to 1. Give 10.6 on that scale"),
        ({"source": ""}, "references.1.source"),
    ],
)
def test_a_published_figure_that_fits_no_result_is_refused(play, given, words):
    reference = {"metric": "Contribution", "value": 0.5, "source": "A paper"} | given
    with pytest.raises(ComityError, match=words):
        play(top={"references": [reference]}, game="public-goods", a="amount-1")


def test_a_claim_about_a_group_is_the_effect_of_replacing_one_player(play):
    claim = {"metric": "survival", "player": "amount-10", "versus": "amount-20", "expect": "higher"}
    settings = {"game": "commons", "a": ["amount-10", "amount-20"]}
    run = play(top={"claims": [claim, claim | {"partner": "4 amount-10"}]}, **settings)
    # From twelve rounds to one, over five replacements. The first of them alone leaves three rounds.
    assert run.table("claims")["difference"].to_list() == pytest.approx([11 / 5, 9])
    assert estimate(run, "survival", "amount-20", partner="4 amount-10") == 3
    with pytest.raises(ComityError, match="a group's seats are pooled"):
        play(top={"claims": [claim | {"seat": "a"}]}, **settings)


def test_a_trial_counts_once_however_many_seats_a_player_fills(play):
    async def weather(seats, match):
        match.round(payoffs=[match.seed("weather") % 7] * len(seats))

    for seats in (3, 30):
        run = play(game=weather, a="amount-0", seats=seats, repeats=6)
        row = run.table("metrics").filter(metric="payoff_per_round", partner="").row(0, named=True)
        # Student's t for five degrees of freedom, on the six trials' own values.
        error = run.table("trials")["payoff_a"].std() / 6**0.5
        assert (row["n"], row["high"] - row["estimate"]) == (6, pytest.approx(2.5706 * error, rel=1e-3))
