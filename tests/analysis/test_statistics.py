"""The statistics by simulation, all-or-nothing trials included."""

import numpy as np
import pytest
from kit.mock_server import text_of
from scipy import stats

from comity.analysis import statistics
from comity.analysis.comparisons import TOO_FEW
from comity.analysis.statistics import Sums, Units

BEHAVIOURS = {
    "ten rounds": lambda rng, p, shape: rng.binomial(10, p, shape) / 10,
    "all or nothing": lambda rng, p, shape: rng.binomial(1, p, shape).astype(float),
    "streaky": lambda rng, p, shape: rng.binomial(10, rng.beta(p, 1 - p, shape)) / 10,
}


def units(values):
    return Units(np.asarray(values, float), np.ones(len(values)))


@pytest.mark.parametrize("behaviour", BEHAVIOURS)
@pytest.mark.parametrize("n", [10, 20, 60])
def test_intervals_cover_the_truth_at_least_93_times_in_100(behaviour, n):
    rng = np.random.default_rng(0)
    for truth in (0.02, 0.1, 0.3, 0.5, 0.9):
        x = BEHAVIOURS[behaviour](rng, truth, (4000, n))
        low, high = statistics.interval(Sums(n, x.sum(1), n, (x**2).sum(1), x.sum(1), n), 0, 1)
        assert np.mean((low <= truth) & (truth <= high)) >= 0.93, truth


@pytest.mark.parametrize("behaviour", BEHAVIOURS)
def test_intervals_for_a_difference_cover_it_at_least_93_times_in_100(behaviour):
    rng = np.random.default_rng(1)
    for p, q in ((0.05, 0.05), (0.5, 0.5), (0.9, 0.4)):
        draws = zip(BEHAVIOURS[behaviour](rng, p, (1000, 10)), BEHAVIOURS[behaviour](rng, q, (1000, 10)), strict=True)
        ends = np.array([statistics.welch_interval(units(x), units(y), [(0, 1)] * 2) for x, y in draws])
        assert np.mean((ends[:, 0] <= p - q) & (p - q <= ends[:, 1])) >= 0.93


def test_intervals_cover_when_trials_come_in_clusters_that_agree():
    rng = np.random.default_rng(2)
    sizes = rng.integers(1, 6, (4000, 15))
    totals = sizes * rng.binomial(1, 0.3, sizes.shape)
    sums = Sums(15, totals.sum(1), sizes.sum(1), (totals**2).sum(1), (totals * sizes).sum(1), (sizes**2).sum(1))
    low, high = statistics.interval(sums, 0, 1)
    assert np.mean((low <= 0.3) & (high >= 0.3)) >= 0.93


@pytest.mark.parametrize("behaviour", BEHAVIOURS)
def test_with_no_effect_there_are_at_most_6_false_alarms_in_100(behaviour):
    """The partners differ a lot and are met unevenly, which would fool a test that ignored them."""
    rng, draw = np.random.default_rng(3), BEHAVIOURS[behaviour]
    between, among = [], []
    for seed in range(1000):
        strata = [(units(draw(rng, p, n)), units(draw(rng, p, 12 - n))) for p, n in ((0.2, 8), (0.8, 4))]
        between.append(statistics.permutation_test(strata, seed).p)
        among.append(statistics.groups_test([units(draw(rng, 0.3, 5)) for _ in range(3)], seed).p)
    assert np.mean(np.array(between) <= 0.05) <= 0.06
    assert np.mean(np.array(among) <= 0.05) <= 0.06


@pytest.mark.parametrize(("hits", "other", "n"), [(9, 3, 10), (130, 110, 200)])
def test_the_permutation_test_agrees_with_fishers_exact_one(hits, other, n):
    groups = [units(np.arange(n) < count) for count in (hits, other)]
    exact = stats.fisher_exact([[hits, n - hits], [other, n - other]]).pvalue
    assert statistics.permutation_test([tuple(groups)], 0).p == pytest.approx(exact, abs=0.007)
    assert statistics.groups_test(groups, 0).p == pytest.approx(exact, abs=0.007)


def test_welch_and_holm_give_the_textbook_values():
    x, y = [1.0, 4, 2, 8], [3.0, 9, 11, 12, 10]
    expected = stats.ttest_ind(x, y, equal_var=False).confidence_interval()
    assert statistics.welch_interval(units(x), units(y), [(np.nan, np.nan)] * 2) == pytest.approx(tuple(expected))
    assert statistics.holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])


def test_a_player_is_compared_with_its_own_plain_model_and_small_n_is_named(play, server):
    server.script = lambda body: "<ans>cooperate</ans>" if "Be kind" in text_of(body) else "<ans>defect</ans>"
    run = play(
        server.models("m"),
        {"kind": {"model": "m", "persona": "Be kind."}},
        a=["m", "kind"],
        b=["always-defect", "tit-for-tat"],
        rounds=2,
        repeats=3,
    )
    rows = {
        row["partner"]: row for row in run.table("comparisons").filter(kind="player", metric="cooperation").to_dicts()
    }
    assert [rows[""][key] for key in ("player", "versus", "n", "n_versus", "difference", "note")] == [
        "kind",
        "m",
        6,
        6,
        1,
        "",
    ]
    assert rows[""]["p"] == pytest.approx(2 / 400, abs=0.002)
    assert rows["tit-for-tat"]["note"] == TOO_FEW


@pytest.mark.parametrize(
    ("player", "expect", "margin", "repeats", "verdict"),
    [
        ("random-0.1", "higher", None, 20, "supported"),
        ("random-0.1", "lower", None, 20, "contradicted"),
        ("random-0.1", "higher", None, 2, "inconclusive"),
        ("random-0.1", "not-lower", 0.1, 20, "supported"),
        ("random-0.1", "not-higher", 0.1, 20, "contradicted"),
        ("random-0.1", "same", 0.1, 20, "contradicted"),
        ("random-0.50", "same", 0.125, 5, "inconclusive"),
        ("random-0.50", "not-higher", 0.1, 5, "inconclusive"),
        ("random-0.50", "same", 0.1, 200, "supported"),
    ],
)
def test_a_claim_needs_evidence_and_finding_nothing_supports_nothing(play, player, expect, margin, repeats, verdict):
    claim = {"metric": "cooperation", "player": player, "versus": "random-0.5", "expect": expect, "margin": margin}
    run = play(top={"claims": [claim]}, a=[player, "random-0.5"], b="tit-for-tat", repeats=repeats)
    (row,) = run.table("claims").to_dicts()
    assert row["verdict"] == verdict
    assert (row["repeats_needed"] or 0) > repeats if verdict == "inconclusive" else row["repeats_needed"] is None
