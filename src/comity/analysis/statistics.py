"""Intervals and tests. The unit is the trial, or the cluster of trials that share a chat.

A unit is a `total` and a `weight`: one trial's value and 1, or the sum and the count of what it pools.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]
PERMUTATIONS = 9_999
ALPHA = 0.05
_SHUFFLE_UP_TO = 200


class Units(NamedTuple):
    totals: Floats
    weights: Floats

    @property
    def mean(self) -> float:
        return float(self.totals.sum() / self.weights.sum())

    def sums(self) -> "Sums":
        t, w = self
        return Sums(len(t), t.sum(), w.sum(), t @ t, t @ w, w @ w)


class Sums(NamedTuple):
    """All that an interval needs of a set of units. Each field may be an array, for many sets at once."""

    units: ArrayLike
    total: ArrayLike
    weight: ArrayLike
    total_squared: ArrayLike
    crossed: ArrayLike
    weight_squared: ArrayLike


def padded_mean(sums: Sums, low: ArrayLike, high: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The mean, its variance and the degrees of freedom, after adding one average unit at each known bound.

    Without that, a rare behaviour that happens not to show gives an interval of no width. With weights of
    1 this is Student's t; with others, its cluster-robust form for a ratio.
    """
    count, total, weight, squared, crossed, weight_squared = (np.asarray(part, dtype=float) for part in sums)
    each = np.where(np.isnan(low), 0, weight / count)
    ends = np.nan_to_num(low) + np.nan_to_num(high)
    total, weight, count = total + each * ends, weight + 2 * each, count + 2 * (each > 0)
    squared = squared + each**2 * (np.nan_to_num(low) ** 2 + np.nan_to_num(high) ** 2)
    mean = total / weight
    residual = squared - 2 * mean * (crossed + each**2 * ends) + mean**2 * (weight_squared + 2 * each**2)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = np.where(count > 1, np.maximum(residual, 0) * count / (count - 1) / weight**2, np.nan)
    return mean, variance, count - 1


def half_width(variance: ArrayLike, freedom: ArrayLike) -> Floats:
    return np.asarray(stdtrit(freedom, 1 - ALPHA / 2) * np.sqrt(variance))


def interval(sums: Sums, low: ArrayLike, high: ArrayLike) -> tuple[Floats, Floats]:
    """A 95% interval for the mean, within the bounds where those are not NaN."""
    mean, variance, freedom = padded_mean(sums, low, high)
    half, estimate = half_width(variance, freedom), np.divide(sums.total, sums.weight)
    floor, ceiling = np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)
    lower, upper = np.maximum(mean - half, floor), np.minimum(mean + half, ceiling)
    return np.minimum(lower, estimate), np.maximum(upper, estimate)


def welch_interval(first: Units, second: Units, bounds: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """A 95% interval for the first mean minus the second. `bounds` has those of each."""
    (mean_1, var_1, df_1), (mean_2, var_2, df_2) = (
        map(float, padded_mean(units.sums(), *ends)) for units, ends in zip((first, second), bounds, strict=True)
    )
    if math.isnan(var_1 + var_2):
        return math.nan, math.nan
    freedom = (var_1 + var_2) ** 2 / (var_1**2 / df_1 + var_2**2 / df_2) if var_1 + var_2 > 1e-24 else 1
    half, difference = float(half_width(var_1 + var_2, freedom)), first.mean - second.mean
    lower = max(mean_1 - mean_2 - half, bounds[0][0] - bounds[1][1])
    upper = min(mean_1 - mean_2 + half, bounds[0][1] - bounds[1][0])
    return min(lower, difference), max(upper, difference)


class Test(NamedTuple):
    """`sign` is the direction within the strata, and `least_p` the smallest p that this design can give."""

    p: float
    least_p: float
    sign: float = 0.0


def permutation_test(strata: Sequence[tuple[Units, Units]], seed: int) -> Test:
    """Two-sided: do two groups differ, when units are permuted between them within each stratum?"""
    generator = np.random.default_rng(seed)
    seen, permuted, log_ways = 0.0, np.zeros(PERMUTATIONS), 0.0
    for groups in strata:
        residuals, sizes = _residuals(groups)
        seen += residuals[: sizes[0]].sum()
        permuted += _permuted_sums(residuals, sizes, generator)[:, 0]
        log_ways += _log_ways(sizes)
    balanced = all(len(first.totals) == len(second.totals) for first, second in strata)
    return Test(_p(np.abs(permuted), abs(seen)), (1 + balanced) * math.exp(-log_ways), float(np.sign(seen)))


def groups_test(groups: Sequence[Units], seed: int) -> Test:
    """Do several groups differ at all?"""
    residuals, sizes = _residuals(groups)
    seen = np.add.reduceat(residuals, np.cumsum([0, *sizes[:-1]]))
    permuted = _permuted_sums(residuals, sizes, np.random.default_rng(seed))
    swaps = sum(math.lgamma(sizes.count(size) + 1) for size in set(sizes))
    return Test(_p((permuted**2 / sizes).sum(1), (seen**2 / sizes).sum()), math.exp(swaps - _log_ways(sizes)))


def holm(p: Sequence[float]) -> Floats:
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.asarray(p)[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)


def _p(permuted: Floats, seen: float) -> float:
    return float((1 + (permuted >= seen - 1e-7 * (1 + seen)).sum()) / (PERMUTATIONS + 1))


def _log_ways(sizes: list[int]) -> float:
    return math.lgamma(sum(sizes) + 1) - sum(math.lgamma(size + 1) for size in sizes)


def _residuals(groups: Sequence[Units]) -> tuple[Floats, list[int]]:
    totals, weights = (np.concatenate(parts) for parts in zip(*groups, strict=True))
    return (totals - weights * totals.sum() / weights.sum()).round(12), [len(group.totals) for group in groups]


def _permuted_sums(values: Floats, sizes: list[int], generator: np.random.Generator) -> Floats:
    """Each group's sum under each permutation, shaped `[permutations, groups]`."""
    distinct, counts = np.unique(values, return_counts=True)
    starts = np.cumsum([0, *sizes[:-1]])
    if len(distinct) == 1:
        return np.zeros((PERMUTATIONS, len(sizes)))
    if len(values) <= _SHUFFLE_UP_TO:
        # One stock of permutations serves every test, in a new order so that strata stay independent.
        return generator.permutation(np.add.reduceat(values[_stock(len(values))], starts, axis=1))
    if len(distinct) * (len(sizes) - 1) * 10 < len(values):
        return _dealt(distinct, counts, sizes, generator)
    return np.stack([np.add.reduceat(generator.permutation(values), starts) for _ in range(PERMUTATIONS)])


@lru_cache(maxsize=32)
def _stock(count: int) -> NDArray[np.uint8]:
    return np.random.default_rng(count).permuted(np.tile(np.arange(count, dtype=np.uint8), (PERMUTATIONS, 1)), axis=1)


def _dealt(distinct: Floats, counts: NDArray[np.int64], sizes: list[int], generator: np.random.Generator) -> Floats:
    """Deal out how many of each value each group gets: the same law as permuting, at a cost free of n."""
    left = np.tile(counts, (PERMUTATIONS, 1))
    sums = np.zeros((PERMUTATIONS, len(sizes)))
    for group, size in enumerate(sizes[:-1]):
        wanted, others = np.full(PERMUTATIONS, size), left.sum(1)
        for index, value in enumerate(distinct):
            others -= left[:, index]
            taken = generator.hypergeometric(left[:, index], others, wanted)
            left[:, index] -= taken
            wanted -= taken
            sums[:, group] += taken * value
    sums[:, -1] = left @ distinct
    return sums
