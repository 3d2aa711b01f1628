"""A verdict on each claim."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from comity.analysis import statistics
from comity.analysis.comparisons import Question, Samples
from comity.analysis.estimates import conform
from comity.core.tables import Tables

_TEXTS = ("experiment", "metric", "player", "versus", "expect", "verdict")
SCHEMA: dict[str, Any] = {
    **dict.fromkeys(_TEXTS, pl.String),
    **dict.fromkeys(["difference", "low", "high", "margin", "p", "p_adjusted"], pl.Float64),
    **dict.fromkeys(["n", "n_versus", "repeats_needed"], pl.Int64),
    **dict.fromkeys(["condition", "kind", "seat", "partner", "item", "note"], pl.String),
}
# The effect, in half-widths of its interval, that a test finds four times in five.
_FOR_POWER = (1.96 + 0.84) / 1.96


def verdicts(tables: Tables, samples: Mapping[tuple[str, str], Samples]) -> pl.DataFrame:
    """The claims are a family of their own. One with no data yet is inconclusive, and still counts in it."""
    rows = []
    for claim in (claim.model_dump() for claim in tables.study.claims):
        asked = Question(**{name: claim[name] for name in Question._fields})
        found = own.compare(asked) if (own := samples.get((asked.experiment, asked.metric))) else None
        rows.append((found or {}) | claim)
    for row, adjusted in zip(rows, statistics.holm([row.get("p", 1.0) for row in rows]), strict=True):
        row["p_adjusted"] = float(adjusted) if "p" in row else None
        row["verdict"] = _verdict(row) if "p" in row else "inconclusive"
        if row["verdict"] == "inconclusive" and "p" in row:
            row["repeats_needed"] = _repeats_needed(row, tables.study.experiments[row["experiment"]].repeats)
    return conform(rows, SCHEMA)


def _allowed(row: dict[str, Any]) -> tuple[float, float]:
    """The differences that a claim with a margin permits."""
    floor = -math.inf if row["expect"] == "not-higher" else -row["margin"]
    return floor, math.inf if row["expect"] == "not-lower" else row["margin"]


def _verdict(row: dict[str, Any]) -> str:
    if row["margin"] is None:
        # Uneven strata can give the pooled difference another sign than the test saw; that settles nothing.
        if row["p_adjusted"] > statistics.ALPHA or row["difference"] * row["sign"] <= 0:
            return "inconclusive"
        return "supported" if (row["difference"] > 0) == (row["expect"] == "higher") else "contradicted"
    # Finding no difference supports nothing: the whole interval has to lie inside the margin.
    floor, ceiling = _allowed(row)
    if floor < row["low"] and row["high"] < ceiling:
        return "supported"
    return "contradicted" if row["high"] < floor or row["low"] > ceiling else "inconclusive"


def _repeats_needed(row: dict[str, Any], repeats: int) -> int | None:
    """About how many repeats would settle the claim, if the true difference is the one seen."""
    edges = (0.0,) if row["margin"] is None else _allowed(row)
    distance = min(abs(row["difference"] - edge) for edge in edges)
    half = (row["high"] - row["low"]) / 2
    if not distance > 1e-9 or math.isnan(half):
        return None
    return min(10**9, max(repeats + 1, math.ceil(repeats * (half * _FOR_POWER / distance) ** 2)))
