"""The findings in plain sentences, made from the claims and the comparisons."""

from typing import Any

from comity.analysis.statistics import ALPHA
from comity.report.blocks import p_value, with_interval, words
from comity.report.sections.experiment import pooled_comparisons
from comity.report.sections.guess import over_all_players
from comity.report.view import Row, View

_EXPECTED = {
    "higher": "is higher than",
    "lower": "is lower than",
    "not-higher": "is no higher than",
    "not-lower": "is no lower than",
    "same": "is the same as",
}
_MOST_EACH = 6


def claim_sentence(claim: Row) -> str:
    partner = {"self": "itself", "random": "the random partners"}.get(claim["partner"], claim["partner"])
    narrowed = {"with {}": partner, "in seat {}": claim["seat"], "under {}": claim["condition"]}
    where = "".join(f" {form.format(value)}" for form, value in narrowed.items() if value)
    metric = " ".join(filter(None, [words(claim["metric"]), claim["item"]]))
    against = f"under {claim['versus']}" if claim["kind"] == "condition" else f"that of {claim['versus']}"
    margin = f", within {claim['margin']:g}" if claim["margin"] else ""
    return (
        f"In {claim['experiment']}, the {metric} of {claim['player']}{where} {_EXPECTED[claim['expect']]} "
        f"{against}{margin}."
    )


def claim_evidence(claim: Row) -> str:
    if claim["difference"] is None:
        return "No finished trials give both sides a value, with a partner and a seat in common."
    evidence = f"Difference {with_interval(claim, 'difference')}, n = {claim['n']:,} and {claim['n_versus']:,}"
    evidence += "." if claim["margin"] else f", adjusted p {_p(claim)}."
    if claim["repeats_needed"]:
        evidence += f" About {claim['repeats_needed']:,} repeats would settle an effect of this size."
    elif claim["verdict"] == "inconclusive" and claim["low"] is not None:
        evidence += " This is on the claim's very edge, where more repeats may not settle it."
    return evidence


def _p(row: dict[str, Any]) -> str:
    shown = p_value(row["p_adjusted"])
    return shown.replace("<", "< ") if "<" in shown else f"= {shown}"


def findings(view: View) -> list[str]:
    sentences = []
    blind = {row["condition"]: row for row in over_all_players(view, "blind_accuracy")}
    for row in over_all_players(view, "accuracy") if blind else ():
        if not row["item"]:
            under = f" under {row['condition']}" if row["condition"] else ""
            sentences.append(
                f"In {view.name}{under}, {row['estimate']:.1%} of guesses were right (95% interval {row['low']:.1%} to "
                f"{row['high']:.1%}, {row['n']:,} trials). Blind to the partner, "
                f"{blind[row['condition']]['estimate']:.1%} would be."
            )
    tested = pooled_comparisons(view)
    tested = [row for row in tested if row["kind"] != "partners" or not view.declared[row["metric"]].follows_partner]
    clear = [row for row in tested if row["p_adjusted"] <= ALPHA]
    # One sentence for each player and comparison: the first of its metrics that shows a difference.
    leading = list({(row["kind"], row["condition"], row["player"]): row for row in reversed(clear)}.values())
    leading.sort(
        key=lambda row: (
            row["kind"] == "partners",
            row["metric"] != clear[0]["metric"],
            row["p"],
            -abs(row["difference"]),
        )
    )
    sentences += [f"In {view.name}, {_difference(view, row)}" for row in leading[:_MOST_EACH]]
    if len(clear) > len(leading[:_MOST_EACH]):
        sentences.append(
            f"In {view.name}, {len(clear)} of {len(tested)} comparisons pass the correction in all; its section "
            "lists them."
        )
    elif tested and not clear:
        sentences.append(
            f"In {view.name}, none of {len(tested)} comparisons shows a difference after correction. That does "
            "not show that there is none."
        )
    return sentences


def _difference(view: View, row: Row) -> str:
    metric = " ".join(filter(None, [words(row["metric"]), row["item"]]))
    if row["kind"] == "partners":
        return (
            f"the {metric} of {view.label(row)} depends on its partner (a range of {row['difference']:.2f}, "
            f"adjusted p {_p(row)})."
        )
    against = f"under {row['versus']}" if row["kind"] == "condition" else row["versus"]
    direction = "higher" if row["difference"] > 0 else "lower"
    return (
        f"{view.label(row)} has {direction} {metric} than {against}: {with_interval(row, 'difference')}, adjusted "
        f"p {_p(row)}."
    )
