"""One experiment's section: the blocks for its game, and those that any experiment has."""

import polars as pl

from comity.core.metrics import MATRIX_GAMES, METRICS
from comity.report.blocks import Block, Quotes, Section, Table, p_value, with_interval, with_n, words
from comity.report.sections.economic import trust_blocks
from comity.report.sections.guess import guess_blocks, judges
from comity.report.sections.language import language_blocks
from comity.report.sections.matrix import matrix_blocks, payoff_title
from comity.report.view import Row, View


def experiment_section(view: View) -> Section:
    blocks: list[Block] = []
    if view.games & set(MATRIX_GAMES):
        blocks += matrix_blocks(view)
    if "guess" in view.games:
        blocks += guess_blocks(view)
    if "trust" in view.games:
        blocks += trust_blocks(view)
    blocks += [
        *_own_measures(view),
        *language_blocks(view),
        *label_tables(view),
        *_reasoning(view),
        *_comparisons(view),
    ]
    return Section(view.name, _summary(view), blocks)


def own_metrics(view: View) -> list[str]:
    """What a user's game measured, under its own names or ours."""
    if view.games <= {*MATRIX_GAMES, "guess", "trust", "chat"}:
        return ["action_share"] if "matrix" in view.games else []
    measured = set(view.results.tables.measures["metric"].unique())
    return [metric for metric in view.metrics if metric in measured or metric == "payoff_per_round"]


def _summary(view: View) -> str:
    trials = view.results.tables.trials.filter(pl.col("experiment") == view.name)
    statuses = ", ".join(
        f"{count:,} {status}" for status, count in trials["status"].value_counts().sort("status").iter_rows()
    )
    distinct = trials["transcript"].drop_nulls().n_unique()
    conditions = f" {len(view.conditions)} conditions." if len(view.conditions) > 1 else ""
    return f"Game: {', '.join(sorted(view.games))}.{conditions} Trials: {statuses}. Distinct transcripts: {distinct:,}."


def _own_measures(view: View) -> list[Block]:
    panels: dict[str, list[Row]] = {}
    for metric in own_metrics(view):
        name = payoff_title(view) if metric == "payoff_per_round" else words(metric).capitalize()
        for row in view.rows(metric, item=None):
            panels.setdefault(f"{name}: {row['item']}" if row["item"] else name, []).append(row)
    return [*view.bar_figure("Measures", "Over all partners.", dict(list(panels.items())[:24]))]


def label_tables(view: View) -> list[Table]:
    rows = [[view.label(row), row["item"], with_n(row)] for row in view.rows("label", item=None)]
    return (
        [Table("Labels", f"Model-labelled by {judges(view)}.", ["Player", "Text: label", "Share"], rows)]
        if rows
        else []
    )


def _reasoning(view: View) -> list[Quotes]:
    tables = view.results.tables
    seats = view.results.seats.filter(pl.col("experiment") == view.name).select("id", "seat", "player", "partner")
    given = tables.decisions.filter(
        pl.col("reasoning") != "", pl.col("value").is_not_null(), ~pl.col("question").str.contains("^(guess|probe-)")
    )
    given = (
        given.join(seats, on=["id", "seat"]).join(tables.trials.select("id", "trial"), on="id").sort("trial", "number")
    )
    first_trials = given.filter(pl.col("trial") == pl.col("trial").first().over("player"))
    rows = [
        (
            f"{row['player']}, with {row['partner']}, round {row['round']}: {row['value']}",
            row["reasoning"],
            row["trial"],
        )
        for row in first_trials.unique("player", keep="last").sort("player").iter_rows(named=True)
    ]
    caption = "Each player's last decision in its first trial by key, which is arbitrary."
    return [Quotes("Sample reasoning", caption, rows)] if rows else []


def pooled_comparisons(view: View) -> list[Row]:
    pooled = view.results.comparisons.filter(
        pl.col("experiment") == view.name, pl.col("partner") == "", pl.col("player").is_in(view.focus)
    )
    return pooled.to_dicts()


def _comparisons(view: View) -> list[Table]:
    rows = [
        [
            " ".join(filter(None, [words(row["metric"]), row["item"]])),
            view.label(row),
            row["versus"] or "among its partners",
            with_interval(row, "difference"),
            " and ".join(f"{n:,}" for n in (row["n"], row["n_versus"]) if n),
            p_value(row["p"]),
            p_value(row["p_adjusted"]),
        ]
        for row in pooled_comparisons(view)
    ]
    caption = (
        "Over the partners and seats that both sides met; the comparisons table also has each partner. Among partners, "
        "the difference is the highest mean minus the lowest. Holm's correction is within each metric."
    )
    meanings = [[words(name), METRICS[name].meaning] for name in view.metrics if name in METRICS]
    sheets = [
        Table("Comparisons", caption, ["Metric", "Player", "Against", "Difference", "n", "p", "Adjusted"], rows, True),
        Table("What the metrics mean", "", ["Metric", "Meaning"], meanings, True),
    ]
    return [sheet for sheet in sheets if sheet.rows]
