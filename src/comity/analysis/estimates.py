"""From a metric's rows to its estimates and intervals: the `metrics` table."""

from typing import Any

import polars as pl

from comity.analysis import statistics
from comity.analysis.measuring import Measured
from comity.core.seats import RANDOM_PLAYER

KEYS = ("experiment", "condition", "player", "seat", "partner", "item")
SCHEMA: dict[str, Any] = {
    **dict.fromkeys(["experiment", "condition", "metric", "player", "seat", "partner", "item"], pl.String),
    "n": pl.Int64,
    **dict.fromkeys(["estimate", "low", "high", "median", "sd"], pl.Float64),
}


def conform(rows: list[dict[str, Any]], schema: dict[str, Any]) -> pl.DataFrame:
    """Rows as a table of just these columns, with null for whatever is missing or not a number."""
    return pl.DataFrame([{name: row.get(name) for name in schema} for row in rows], schema=schema).fill_nan(None)


def estimates(found: Measured) -> pl.DataFrame:
    """Rows for all partners together and, for most metrics, for each partner and for the random ones."""
    rows = found.rows.with_columns(seat="shown_seat")
    everyone = pl.lit("").alias("partner")
    levels = [rows.with_columns(everyone)]
    if found.metric.tested or found.metric.also_by == "partner":
        with_random = rows.filter(pl.col("partner").str.contains(RANDOM_PLAYER))
        levels += [rows, with_random.with_columns(partner=pl.lit("random"))]
    if found.metric.also_by == "seat":
        levels = [found.rows.with_columns(everyone, seat=seat) for seat in (pl.lit(""), pl.col("seat"))]
    if found.metric.also_by == "everyone":
        levels.append(rows.with_columns(everyone, player=pl.lit("")))
    return pl.concat(summarise(found, level) for level in levels)


def summarise(found: Measured, rows: pl.DataFrame) -> pl.DataFrame:
    """One estimate for each combination of the keys in these rows."""
    value, total, weight = pl.col("value"), pl.col("total"), pl.col("weight")
    rows = rows.with_columns(value=pl.col("numerator") / pl.col("denominator"))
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
    floor, ceiling = zip(*(found.bounds(condition) for condition in sums["condition"]), strict=True)
    low, high = statistics.interval(
        statistics.Sums(*(sums[name].to_numpy() for name in statistics.Sums._fields)), floor, ceiling
    )
    scale = weight if found.metric.counted else pl.lit(1.0)
    return (
        sums.with_columns(low=low, high=high)
        .with_columns(
            pl.col("low", "high").fill_nan(None) * scale,
            estimate=total if found.metric.counted else total / weight,
            metric=pl.lit(found.name),
        )
        .join(described, on=KEYS)
        .select(pl.col(name).cast(kind) for name, kind in SCHEMA.items())
    )
