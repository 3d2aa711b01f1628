"""A run's report, and its headline tables for the terminal."""

from dataclasses import replace
from pathlib import Path

from comity.analysis.results import Results
from comity.analysis.seats import RANDOM_PLAYER
from comity.report.answers import answer_counts, answers_section
from comity.report.blocks import Quotes, Table, with_interval, words
from comity.report.cautions import cautions
from comity.report.findings import claim_evidence, claim_sentence, findings
from comity.report.methods import methods_section
from comity.report.page import write_page
from comity.report.sections.economic import by_partner
from comity.report.sections.experiment import experiment_section, label_tables, own_metrics
from comity.report.sections.guess import strategy_tables
from comity.report.sections.matrix import paper_rows
from comity.report.transcripts import embedded
from comity.report.view import View

_HEADLINE = (
    "cooperation",
    "lying",
    "exploitability",
    "forgiveness",
    "accuracy",
    "blind_accuracy",
    "trust_sent",
    "trust_returned",
)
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
    families = {name: player["family"] for name, player in tables.about.get("players", {}).items()}
    players = {"families": families, "randomPattern": RANDOM_PLAYER}
    write_page(
        folder / "report.html",
        tables.about.get("name", "A run that has not started"),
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
    sheets = []
    for view in _views(results):
        own = [metric for metric in own_metrics(view) if view.rows(metric)]
        metrics = (own or [m for m in _HEADLINE if view.rows(m)] or [m for m in _OF_CHATS if view.rows(m)])[:3]
        found = [paper_rows(view, metric) for metric in metrics]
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
        sheets.append(Table(view.name, "", ["player", "n", *titles], rows))
    verdicts = [
        [row["verdict"], claim_sentence(row), with_interval(row, "difference")] for row in results.claims.to_dicts()
    ]
    return [
        sheet for sheet in (*sheets, Table("claims", "", ["verdict", "claim", "difference"], verdicts)) if sheet.rows
    ]


def _views(results: Results) -> list[View]:
    return [View(results, name) for name in results.tables.about["experiments"]]


def judged(results: Results) -> list[Table]:
    sheets = [(view, sheet) for view in _views(results) for sheet in (*strategy_tables(view), *label_tables(view))]
    return [replace(sheet, title=f"{view.name}: {sheet.title.lower()} (model-labelled)") for view, sheet in sheets]
