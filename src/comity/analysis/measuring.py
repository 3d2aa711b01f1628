"""Gather every metric's rows: from each game, from what games measured in play, from words and from a judge."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import polars as pl

from comity.analysis.declared import OF_WORDS, game_of
from comity.core.declarations import Metric
from comity.core.settings import Settings
from comity.core.tables import Tables
from comity.games.observations import Observations, Played, observed

_WHO = ("id", "seat", "shown_seat", "experiment", "condition", "player", "partner", "cluster")


@dataclass(frozen=True)
class Measured:
    """One metric in one experiment, as it is `declared` under each condition.

    `occasions` has every value. `rows` has their `numerator` and `denominator` for each trial, seat and item or,
    where the metric is pooled, for each value.
    """

    name: str
    declared: dict[str, Metric]
    occasions: pl.LazyFrame
    rows: pl.DataFrame

    @property
    def metric(self) -> Metric:
        return next(iter(self.declared.values()))

    def bounds(self, condition: str) -> tuple[float, float]:
        """NaN unless it has both."""
        metric = self.declared[condition]
        return (math.nan, math.nan) if metric.low is None or metric.high is None else (metric.low, metric.high)


def measure_all(tables: Tables, seats: pl.DataFrame, language: Observations) -> dict[str, dict[str, Measured]]:
    """By experiment, and then by metric. Those with no value are left out."""
    found: dict[str, dict[str, Measured]] = {}
    anywhere = language | _judged(tables) | {"payoff_per_round": observed(tables.moves, pl.col("payoff"))}
    for name, experiment in tables.study.experiments.items():
        own, found[name] = seats.filter(experiment=name), {}
        declared = {
            condition: game_of(one).metrics_for(one.settings) | OF_WORDS
            for condition, one in experiment.conditions.items()
        }
        parts: dict[str, list[pl.LazyFrame]] = defaultdict(list)
        for observations in (*_by_games(tables, name, own, language), anywhere):
            for metric, rows in observations.items():
                parts[metric].append(rows)
        recorded = tables.measures.join(own, on=["id", "seat"], how="semi")
        for (metric,), values in recorded.partition_by("metric", as_dict=True).items():
            parts[metric].append(observed(values, pl.col("value"), pl.col("item")))
            # One that was not declared is taken for a share if all its values could be.
            guessed = Metric("measured by the game")
            guessed = replace(guessed, low=0, high=1) if values["value"].is_between(0, 1).all() else guessed
            for condition, known in declared.items():
                if metric not in game_of(one := experiment.conditions[condition]).metrics_for(one.settings):
                    known[metric] = guessed
        for metric in dict.fromkeys(metric for known in declared.values() for metric in known if metric in parts):
            where = {condition: known[metric] for condition, known in declared.items() if metric in known}
            if len((measured := _measured(metric, where, pl.concat(parts[metric]), own)).rows):
                found[name][metric] = measured
    return found


def _measured(name: str, declared: dict[str, Metric], rows: pl.LazyFrame, seats: pl.DataFrame) -> Measured:
    who = seats.lazy().filter(pl.col("condition").is_in(list(declared))).select(_WHO)
    if next(iter(declared.values())).pooled:
        summed = rows.select("id", "seat", "item", numerator="value", denominator=1.0)
    else:
        summed = rows.group_by("id", "seat", "item").agg(numerator=pl.sum("value"), denominator=pl.len().cast(float))
    summed = summed.join(who, on=["id", "seat"]).sort("id", "seat", "item", "numerator")
    return Measured(name, declared, rows.join(who, on=["id", "seat"]), summed.collect())


def _by_games(tables: Tables, experiment: str, seats: pl.DataFrame, language: Observations) -> Iterator[Observations]:
    shared: dict[Callable[[Played], Observations], dict[tuple[str, str], Settings]] = defaultdict(dict)
    for name, condition in tables.study.experiments[experiment].conditions.items():
        if measure := game_of(condition).measure:
            shared[measure][experiment, name] = condition.settings
    for measure, settings in shared.items():
        own = seats.filter(pl.col("condition").is_in([name for _, name in settings]))
        yield measure(Played(tables, own, settings, language))


def _judged(tables: Tables) -> Observations:
    strategies, item = tables.labels.filter(task="strategy"), pl.concat_str("subject", pl.lit(": "), "label")
    return {
        "strategy": observed(strategies, pl.col("applies"), item),
        "main_strategy": observed(strategies, pl.col("main"), item),
        "label": observed(tables.labels.filter(pl.col("task") != "strategy"), pl.col("applies"), item),
    }
