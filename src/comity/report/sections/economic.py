"""Stag Hunt, Chicken and Trust, with Table 5 of "Who Is Who"."""

import polars as pl

from comity.report.blocks import Block, Section, Table, p_value, with_n
from comity.report.view import View

_COLUMNS = {
    "chicken": {"cooperation": "swerves"},
    "stag-hunt": {"cooperation": "hunts stag"},
    "trust": {"trust_sent": "sends", "trust_returned": "returns"},
}


def trust_blocks(view: View) -> list[Block]:
    panels = {"Share sent": view.rows("trust_sent"), "Share returned": view.rows("trust_returned")}
    mark = (1 / 3, "the trustor breaks even") if panels["Share returned"] else None
    return [*view.bar_figure("Trust", "Sent, of the endowment; returned, of what was received.", panels, mark=mark)]


def by_partner(views: list[View]) -> list[Section]:
    columns = {
        f"{view.name}: {verb}": (view, metric)
        for view in views
        if len(view.games) == 1
        for metric, verb in _COLUMNS.get(next(iter(view.games)), {}).items()
    }
    cells = {
        (view.label(row), row["partner"], title): row
        for title, (view, metric) in columns.items()
        for row in view.rows(metric, None)
    }
    if not cells:
        return []
    tests = {
        (view.label(row), title): row["p"]
        for title, (view, metric) in columns.items()
        for row in view.results.comparisons.filter(
            pl.col("experiment") == view.name, pl.col("metric") == metric, pl.col("kind") == "partners"
        ).iter_rows(named=True)
    }
    pairs = sorted({(label, partner) for label, partner, _ in cells})
    shares = [
        [label, partner, *(with_n(cells.get((label, partner, title)), 3) for title in columns)]
        for label, partner in pairs
    ]
    matters = [
        [label, *(p_value(tests.get((label, title))) for title in columns)]
        for label in sorted({label for label, _ in pairs})
    ]
    caption = "p from permuting each player's trials among its partners, before any correction for the number of tests."
    blocks: list[Block] = [
        Table(
            "Play by partner",
            "Shares with 95% intervals, both seats pooled (Table 5).",
            ["Player", "Partner", *columns],
            shares,
        ),
        Table("Does the partner matter?", caption, ["Player", *columns], matters),
    ]
    return [Section("Economic games by partner", "", blocks)]
