"""From a metric's rows to its estimates and intervals: the `metrics` table."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from comity.analysis import statistics
from comity.analysis.seats import RANDOM_PLAYER
from comity.core.metrics import METRICS, Metric
from comity.core.settings import ENDOWMENT, MULTIPLIER
from comity.core.tables import Tables

KEYS = ("experiment", "condition", "player", "seat", "partner", "item")
SCHEMA: dict[str, Any] = {
    **dict.fromkeys(["experiment", "condition", "metric", "player", "seat", "partner", "item"], pl.String),
    "n": pl.Int64,
    **dict.fromkeys(["estimate", "low", "high", "median", "sd"], pl.Float64),
}
_BY_PARTNER = ("guess_count", "blind_accuracy", "action_share")
_BY_SEAT_TOO = ("words_per_sentence", "bullets", "list_items", "headings", "looping")
_ALL_GUESSERS = ("strategy", "main_strategy")


@dataclass(frozen=True)
class Measured:
    """One metric's rows, each beside its experiment, condition, player, partner and cluster."""

    name: str
    metric: Metric
    rows: pl.DataFrame
    bounds: dict[tuple[str, str], tuple[float, float]]


def conform(rows: list[dict[str, Any]], schema: dict[str, Any]) -> pl.DataFrame:
    """Rows as a table of just these columns, with null for whatever is missing or not a number."""
    return pl.DataFrame([{name: row.get(name) for name in schema} for row in rows], schema=schema).fill_nan(None)


def measured(name: str, observations: pl.DataFrame, seats: pl.DataFrame, tables: Tables) -> Measured:
    within_shares = bool(observations["value"].is_between(0, 1).all())
    metric = METRICS.get(name) or Metric("measured by the game", share=within_shares)
    if not metric.pooled:
        observations = observations.group_by("id", "seat", "item").agg(pl.col("value").mean())
    who = seats.select("id", "seat", "shown_seat", "experiment", "condition", "player", "partner", "cluster")
    bounds = {
        (experiment, condition): (0.0, 1.0) if metric.share or name == "guess_count" else _bounds(name, settings)
        for experiment, described in tables.about["experiments"].items()
        for condition, settings in described["conditions"].items()
    }
    return Measured(name, metric, observations.join(who, on=["id", "seat"]).sort("id", "seat", "item"), bounds)


def _bounds(name: str, settings: dict[str, Any]) -> tuple[float, float]:
    cells = [cell for row in settings.get("payoffs", ()) for cell in row]
    if name == "payoff_per_round":
        ends = [0, ENDOWMENT * MULTIPLIER] if settings["game"] == "trust" else [paid for cell in cells for paid in cell]
    elif name == "total_years":
        ends = [(a + b) * settings["rounds"] for a, b in cells]
    elif name == "years_difference":
        ends = [sign * (a - b) * settings["rounds"] for a, b in cells for sign in (1, -1)]
    else:
        ends = []
    # Under a random horizon a sum has no bounds.
    unbounded = name != "payoff_per_round" and settings.get("horizon") == "random"
    return (min(ends), max(ends)) if ends and not unbounded else (math.nan, math.nan)


def estimates(found: Measured) -> pl.DataFrame:
    """Rows for all partners together and, for most metrics, for each partner and for the random ones."""
    rows = found.rows.with_columns(seat="shown_seat")
    everyone = pl.lit("").alias("partner")
    levels = [rows.with_columns(everyone)]
    if found.metric.tested or found.name in _BY_PARTNER:
        with_random = rows.filter(pl.col("partner").str.contains(RANDOM_PLAYER))
        levels += [rows, with_random.with_columns(partner=pl.lit("random"))]
    if found.name in _BY_SEAT_TOO:
        levels = [found.rows.with_columns(everyone, seat=seat) for seat in (pl.lit(""), pl.col("seat"))]
    if found.name in _ALL_GUESSERS:
        levels.append(rows.with_columns(everyone, player=pl.lit("")))
    return pl.concat(summarise(found, level) for level in levels)


def summarise(found: Measured, rows: pl.DataFrame) -> pl.DataFrame:
    """One estimate for each combination of the keys in these rows."""
    value, total, weight = pl.col("value"), pl.col("total"), pl.col("weight")
    if not found.metric.pooled:
        # A player's two seats in self-play are not independent, so they are averaged.
        rows = rows.group_by(*KEYS, "id", "cluster").agg(value.mean())
    # Sums in a fixed order, so that the last digit is the same every time.
    rows = rows.sort("id", "value")
    described = rows.group_by(KEYS).agg(n=pl.col("id").n_unique(), median=value.median(), sd=value.std())
    units = rows.group_by(*KEYS, "cluster", maintain_order=True).agg(
        total=value.sum(), weight=pl.len().cast(pl.Float64)
    )
    sums = units.group_by(KEYS).agg(
        units=pl.len(),
        total=total.sum(),
        weight=weight.sum(),
        total_squared=(total**2).sum(),
        crossed=(total * weight).sum(),
        weight_squared=(weight**2).sum(),
    )
    if sums.is_empty():
        return pl.DataFrame(schema=SCHEMA)
    floor, ceiling = zip(*(found.bounds[place] for place in sums.select("experiment", "condition").rows()), strict=True)
    low, high = statistics.interval(
        statistics.Sums(*(sums[name].to_numpy() for name in statistics.Sums._fields)), floor, ceiling
    )
    scale = weight if found.name == "guess_count" else pl.lit(1.0)
    return (
        sums.with_columns(low=low, high=high)
        .with_columns(
            pl.col("low", "high").fill_nan(None) * scale,
            estimate=total if found.name == "guess_count" else total / weight,
            metric=pl.lit(found.name),
        )
        .join(described, on=KEYS)
        .select(pl.col(name).cast(kind) for name, kind in SCHEMA.items())
    )
