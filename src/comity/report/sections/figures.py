"""An experiment's figures: its audits and pooled effects, and then those that its game declares."""

from dataclasses import replace

from comity.core.declarations import Figure
from comity.report.blocks import Block, Table, words
from comity.report.figures import declared
from comity.report.figures.crossed import by_metric
from comity.report.figures.differences import audit_figures, effect_figures
from comity.report.view import View

_KINDS = {
    "player": declared.by_player,
    "partner": declared.by_partner,
    "item": declared.by_item,
    "round": declared.by_round,
    "strength": declared.by_strength,
    "steered": declared.by_steered,
}
_ACTIVATION = Figure("Activation by round", "activation", "round", "The activation along each monitored trait.")


def declared_figures(view: View) -> list[Block]:
    """One for which there is no data is left out."""
    blocks = [*audit_figures(view.results, view.name), *effect_figures(view)]
    for wanted in _wanted(view):
        if metrics := [name for name in wanted.metrics if name in view.declared]:
            blocks += _KINDS.get(wanted.x, by_metric)(view, replace(wanted, metrics=metrics))
    return [*blocks, *_sources(view)]


def _wanted(view: View) -> list[Figure]:
    """The game's own, and one for any metric or published figure that they leave out."""
    found = {one.title: one for name, game in view.games.items() for one in game.figures_for(view.conditions[name])}
    wanted = [*found.values(), _ACTIVATION]
    if own := [metric for metric in view.own_metrics if not any(metric in one.metrics for one in wanted)]:
        wanted.append(Figure("Measures", own, caption="Over all partners."))
    for reference in view.references:
        metric, x = reference.metric, "round" if reference.round else "player"
        if not any(metric in one.metrics and one.x == x for one in wanted):
            wanted.append(Figure(f"{words(metric).capitalize()} by {x}", metric, x))
    return wanted


def _sources(view: View) -> list[Table]:
    """The figures of one source and design share a row."""
    figures: dict[tuple[str, str, str], list[str]] = {}
    for one in view.references:
        where = [words(one.metric), one.item, one.condition, f"round {one.round}" if one.round else ""]
        said = f"{', '.join(filter(None, where))}: {one.value:g}"
        figures.setdefault((one.label, one.source, one.design), []).append(said)
    rows = [[label, "; ".join(said), source, design] for (label, source, design), said in figures.items()]
    caption = "They come from other studies, so they are for comparison by eye, and enter no test."
    columns = ["Whose", "Figures", "Source", "How its design differs"]
    return [Table("Published figures", caption, columns, rows)] if rows else []
