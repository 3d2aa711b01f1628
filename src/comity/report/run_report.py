"""A run's report, and its headline tables for the terminal."""

from dataclasses import replace
from pathlib import Path

from comity.analysis.results import Results
from comity.core.seats import RANDOM_PLAYER
from comity.report.answers import answer_counts, answers_section
from comity.report.blocks import Quotes, Table, with_interval, words
from comity.report.cautions import cautions
from comity.report.findings import claim_evidence, claim_sentence, findings
from comity.report.methods import methods_section
from comity.report.page import write_page
from comity.report.sections.experiment import experiment_section, label_tables
from comity.report.sections.guess import strategy_tables
from comity.report.sections.partners import by_partner
from comity.report.transcripts import embedded
from comity.report.view import View

_OF_CHATS = ("words_per_sentence", "politeness", "self_naming")


def write_report(results: Results, folder: Path) -> Path:
    tables = results.tables
    views = _views(results)
    answers = answer_counts(tables)
    sections = [*map(experiment_section, views), *by_partner(views), answers_section(answers), methods_section(tables)]
    quoted = {
        row[2] for section in sections for block in section.blocks if isinstance(block, Quotes) for row in block.rows
    }
    data, shown, total = embedded(tables, quoted)
    families = {name: player.family for name, player in tables.study.players.items()}
    players = {"families": families, "randomPattern": RANDOM_PLAYER}
    write_page(
        folder / "report.html",
        tables.study.name,
        sections,
        claims=[
            (row["verdict"], claim_sentence(row), claim_evidence(row), row["note"]) for row in results.claims.to_dicts()
        ],
        findings=[sentence for view in views for sentence in findings(view)],
        cautions=cautions(results, answers),
        viewer={"data": data, "shown": shown, "total": total, "players": players},
    )
    return folder / "report.html"


def headlines(results: Results) -> list[Table]:
    tables = []
    for view in _views(results):
        wanted = dict.fromkeys([*view.own_metrics, *(name for game in view.games.values() for name in game.headline)])
        metrics = ([m for m in wanted if view.rows(m)] or [m for m in _OF_CHATS if view.rows(m)])[:3]
        found = [view.shown_with(metric, view.declared[metric].shown_with) for metric in metrics]
        cells = [{view.label(row): row for row in rows} for _, rows in found]
        rows = [
            [
                label,
                str(max(column[label]["n"] for column in cells if label in column)),
                *(with_interval(column.get(label)) for column in cells),
            ]
            for label in dict.fromkeys(label for column in cells for label in column)
        ]
        titles = [
            words(metric) + (f"\nwith {partner}" if partner else "")
            for metric, (partner, _) in zip(metrics, found, strict=True)
        ]
        tables.append(Table(view.name, "", ["player", "n", *titles], rows))
    verdicts = [
        [row["verdict"], claim_sentence(row), with_interval(row, "difference")] for row in results.claims.to_dicts()
    ]
    return [
        table for table in (*tables, Table("claims", "", ["verdict", "claim", "difference"], verdicts)) if table.rows
    ]


def _views(results: Results) -> list[View]:
    return [View(results, name) for name in results.tables.study.experiments]


def judged(results: Results) -> list[Table]:
    tables = [(view, table) for view in _views(results) for table in (*strategy_tables(view), *label_tables(view))]
    return [replace(table, title=f"{view.name}: {table.title.lower()} (model-labelled)") for view, table in tables]
