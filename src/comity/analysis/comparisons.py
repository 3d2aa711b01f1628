"""Test each player against its baseline, each condition against the first, and whether the partner matters."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from comity.analysis import statistics
from comity.analysis.estimates import conform
from comity.analysis.measuring import Measured
from comity.analysis.statistics import Floats, Units
from comity.core.keys import seed_of
from comity.core.seats import RANDOM_PLAYER
from comity.core.tables import Tables

_NAMES = ("experiment", "condition", "kind", "metric", "player", "versus", "seat", "partner", "item")
SCHEMA: dict[str, Any] = {
    **dict.fromkeys(_NAMES, pl.String),
    **dict.fromkeys(["n", "n_versus"], pl.Int64),
    **dict.fromkeys(["difference", "low", "high", "p", "p_adjusted"], pl.Float64),
    "note": pl.String,
}
TOO_FEW = "too few trials for any result to reach 0.05"


class Question(NamedTuple):
    """What is tested. An empty `seat` or `partner` means all that both sides have met."""

    experiment: str
    condition: str
    kind: str
    metric: str
    player: str
    versus: str
    seat: str
    partner: str
    item: str


class Samples:
    """One metric's values, by who produced them and against whom."""

    def __init__(self, found: Measured, seed: int) -> None:
        self._found = found
        self._seed = seed
        self.cells: dict[tuple[str, ...], dict[tuple[str, str], Floats]] = defaultdict(dict)
        keys = ["experiment", "condition", "item", "player", "partner", "seat"]
        grouped = found.rows.group_by(keys, maintain_order=True).agg(
            "id", "cluster", value=pl.col("numerator") / pl.col("denominator")
        )
        columns = [grouped[name] for name in ("id", "cluster", "value")]
        for index, (*owner, partner, seat) in enumerate(grouped.select(keys).iter_rows()):
            self.cells[tuple(owner)][partner, seat] = np.stack([column[index].to_numpy() for column in columns], 1)

    def compare(self, asked: Question) -> dict[str, Any] | None:
        """The difference and its test, or `None` if the two sides have no partner and seat in common."""
        by_player = asked.kind == "player"
        sides = [
            (asked.condition, asked.player),
            (asked.condition, asked.versus) if by_player else (asked.versus, asked.player),
        ]
        mine, theirs = (self._met(asked, *side) for side in sides)
        shared: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for place in sorted(mine.keys() & theirs.keys()):
            shared[place[0]].append(place)
        if not shared:
            return None
        rows = [
            [np.concatenate([side[place] for place in places]) for side in (mine, theirs)] for places in shared.values()
        ]
        # The same data can be asked for under two names, as when a player has one partner. It is one test.
        identity = (*asked._replace(partner=""), *shared)
        test = statistics.permutation_test(
            [(self._units(a), self._units(b)) for a, b in rows], seed_of(self._seed, *identity)
        )
        pooled = [np.concatenate(side) for side in zip(*rows, strict=True)]
        first, second = map(self._units, pooled)
        bounds = [self._found.bounds(condition) for condition, _ in sides]
        low, high = statistics.welch_interval(first, second, bounds)
        n, n_versus = (len(np.unique(side[:, 0])) for side in pooled)
        found = {"n": n, "n_versus": n_versus, "difference": first.mean - second.mean, "low": low, "high": high}
        return asked._asdict() | found | _outcome(test) | {"test": identity}

    def across_partners(self, asked: Question) -> dict[str, Any] | None:
        """Does the partner matter? `difference` is the gap between the highest partner's mean and the lowest."""
        by_partner: dict[str, list[Floats]] = defaultdict(list)
        for (partner, _), rows in sorted(self._met(asked, asked.condition, asked.player).items()):
            by_partner[partner].append(rows)
        if len(by_partner) < 2:
            return None
        groups = [np.concatenate(parts) for parts in by_partner.values()]
        units = list(map(self._units, groups))
        means = [group.mean for group in units]
        found = {"n": sum(len(np.unique(group[:, 0])) for group in groups), "difference": max(means) - min(means)}
        test = statistics.groups_test(units, seed_of(self._seed, *asked))
        return asked._asdict() | found | _outcome(test) | {"test": asked}

    def _met(self, asked: Question, condition: str, player: str) -> dict[tuple[str, str], Floats]:
        met = self.cells.get((asked.experiment, condition, asked.item, player), {})
        return {
            ("self" if asked.partner == "self" else partner, seat): rows
            for (partner, seat), rows in met.items()
            if asked.seat in ("", seat)
            and asked.partner in ("", partner, _set_of(partner), partner == player and "self")
        }

    def _units(self, rows: Floats) -> Units:
        ids, clusters, totals = rows.T
        if not self._found.metric.pooled:
            _, first, trial = np.unique(ids, return_index=True, return_inverse=True)
            clusters, totals = clusters[first], np.bincount(trial, totals) / np.bincount(trial)
        _, cluster = np.unique(clusters, return_inverse=True)
        units = np.stack([np.bincount(cluster, totals), np.bincount(cluster)])
        # Sorted, so that a p-value does not depend on the order in which the trials were stored.
        return Units(*units[:, np.lexsort(units)])


def _set_of(partner: str) -> str | None:
    return "random" if re.match(RANDOM_PLAYER, partner) else None


def _outcome(test: statistics.Test) -> dict[str, Any]:
    return {"p": test.p, "sign": test.sign, "note": TOO_FEW if test.least_p > statistics.ALPHA else ""}


def comparisons(found: Measured, samples: Samples, tables: Tables) -> pl.DataFrame:
    rows = [
        row
        for asked in _questions(found.name, samples, tables)
        if (row := samples.across_partners(asked) if asked.kind == "partners" else samples.compare(asked))
    ]
    families = defaultdict(list)
    for row in rows:
        families[row["experiment"]].append(row)
    for family in families.values():
        for row, adjusted in zip(family, _adjusted(family), strict=True):
            row["p_adjusted"] = adjusted
    return conform(rows, SCHEMA)


def _adjusted(family: list[dict[str, Any]]) -> list[float]:
    """Holm's correction, with each distinct test counted once."""
    tests = {row["test"]: row["p"] for row in family}
    adjusted = dict(zip(tests, statistics.holm(list(tests.values())).tolist(), strict=True))
    return [adjusted[row["test"]] for row in family]


def _questions(metric: str, samples: Samples, tables: Tables) -> Iterator[Question]:
    for (experiment, condition, item, player), met in samples.cells.items():
        described = tables.study.experiments[experiment]
        first = next(iter(described.conditions))
        baseline = described.baseline or tables.study.players[player].model
        against = [
            ("player", baseline if baseline != player else None),
            ("condition", first if condition != first else None),
        ]
        for seat in sorted({seat for _, seat in met}) if described.conditions[condition].settings.talk else [""]:
            partners = sorted({partner for partner, _ in met})
            pooled = ["", "random"] if any(map(_set_of, partners)) else [""]
            for kind, versus in against:
                for partner in [*pooled, *partners] if versus else ():
                    yield Question(experiment, condition, kind, metric, player, str(versus), seat, partner, item)
            yield Question(experiment, condition, "partners", metric, player, "", seat, "", item)
