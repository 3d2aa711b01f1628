"""The figures that an experiment's game declares. One for which there is no data is left out."""

from collections import defaultdict

from comity.core import declarations
from comity.report.blocks import Figure
from comity.report.charts import Datum, curves, heatmap, scatter
from comity.report.view import Row, View

_MOST_HEATMAPS = 6
_MOST_PANELS = 24


def declared_figures(view: View) -> list[Figure]:
    wanted = {one.title: one for name, game in view.games.items() for one in game.figures_for(view.conditions[name])}
    if own := [metric for metric in view.own_metrics if not any(metric in one.metrics for one in wanted.values())]:
        wanted["Measures"] = declarations.Figure("Measures", own, caption="Over all partners.")
    kinds = {"player": _bars, "partner": _by_partner, "item": _by_item, "strength": _by_strength}
    return [
        figure
        for one in wanted.values()
        for figure in kinds.get(one.x, _crossed)(view, one, [name for name in one.metrics if name in view.declared])
    ]


def _bars(view: View, wanted: declarations.Figure, metrics: list[str]) -> list[Figure]:
    panels: dict[str, list[Row]] = {}
    for metric in metrics:
        title, partners = view.title(metric), view.described.seats[1]
        if wanted.facet and len(partners) <= 4:
            panels |= {f"{title}, with {partner}": view.rows(metric, partner) for partner in partners}
        elif metric in wanted.partners:
            partner, rows = view.shown_with(metric, wanted.partners[metric])
            panels[f"{title}, with {partner or 'all partners'}"] = rows
        else:
            for row in view.rows(metric, item=None):
                panels.setdefault(f"{title}: {row['item']}" if row["item"] else title, []).append(row)
    return view.bar_figure(wanted.title, wanted.caption, dict(list(panels.items())[:_MOST_PANELS]), mark=wanted.mark)


def _by_item(view: View, wanted: declarations.Figure, metrics: list[str]) -> list[Figure]:
    figures = []
    for metric in metrics:
        narrowing, declared = "met" if metric == "recall" else "guess", view.declared[metric]
        rows = view.rows(metric, item=None)
        data = [view.datum(row, x=row["item"], y=view.label(row), narrow={narrowing: row["item"]}) for row in rows]
        domain = (0, 1) if declared.is_share and not declared.counted else None
        spec = heatmap(data, "", "Player", digits=0 if declared.counted else 2, domain=domain)
        figures.append(Figure(wanted.title, wanted.caption, spec))
    return figures


def _by_partner(view: View, wanted: declarations.Figure, metrics: list[str]) -> list[Figure]:
    """Where the players meet each other, and not just a few fixed rules."""
    players, partners = view.described.seats[:2]
    figures, expected = [], (partners, [name for name in players if name in view.focus])
    for metric in metrics if len(set(partners) & set(view.focus)) > 1 else ():
        for condition in list(view.conditions)[:_MOST_HEATMAPS]:
            rows = [row for row in view.rows(metric, None) if row["condition"] == condition and row["seat"] != "b"]
            if len({row["partner"] for row in rows}) < len(rows):
                data = [view.datum(row, x=row["partner"], y=row["player"]) for row in rows]
                seat, ends = "Player in seat a" if view.seats_differ else "Player", view.declared[metric]
                diverging = ends.high is not None and ends.low == -ends.high
                spec = heatmap(data, "Partner", seat, digits=1, diverging=diverging, expected=expected)
                caption = f"{wanted.caption} A cell's tooltip has its n and interval; an empty one has no trial."
                if len(view.conditions) > _MOST_HEATMAPS:
                    caption += f" Only the first {_MOST_HEATMAPS} conditions are drawn; the metrics table has all."
                title = view.declared[metric].title or wanted.title
                figures.append(Figure(", ".join(filter(None, [title, condition])), caption, spec))
    return figures


def _by_strength(view: View, wanted: declarations.Figure, metrics: list[str]) -> list[Figure]:
    players, panels, levels = view.study.players, {}, {}
    several_models = len({players[name].model for name in view.focus}) > 1
    for metric in metrics:
        rows = view.rows(metric)
        series: dict[tuple[str, str, str], dict[float, Row]] = defaultdict(dict)
        for row in rows:
            player = players[row["player"]]
            if len(player.steer) == 1 and not player.persona:
                ((trait, strength),) = player.steer.items()
                series[str(player.model), trait, row["condition"]][strength] = row
        if not any(len({abs(strength) for strength in points} - {0}) > 1 for points in series.values()):
            continue
        data = []
        for (model, trait, condition), points in series.items():
            if plain := [row for row in rows if (row["player"], row["condition"]) == (model, condition)]:
                points.setdefault(0.0, plain[0])
            name = ", ".join(filter(None, [model if several_models else "", trait, condition]))
            data += [view.datum(row, x=strength, series=name) for strength, row in points.items()]
        panels[metric.capitalize()] = data
        levels[metric.capitalize()] = [datum for datum in map(view.datum, rows) if datum["role"] == "prompted"]
    caption = "Strength 1 is the full dose. Bands are 95% intervals, and dashed lines are prompted players."
    return [Figure(wanted.title, caption, curves(panels, "Strength", levels=levels))] if panels else []


def _crossed(view: View, wanted: declarations.Figure, metrics: list[str]) -> list[Figure]:
    """One metric against another."""
    if not metrics or wanted.x not in view.declared:
        return []
    across, up = (view.by_label(metric, wanted.partners.get(metric, "")) for metric in (wanted.x, metrics[0]))
    points = [
        view.datum(row, x=x["estimate"], x_low=x["low"], x_high=x["high"])
        for label, row in up.items()
        if (x := across.get(label))
    ]
    frontier: list[Datum] = []
    for point in sorted(points, key=lambda point: (point["x"], -point["estimate"])) if wanted.frontier else ():
        if not frontier or point["estimate"] > frontier[-1]["estimate"]:
            frontier.append(point)
    titles = (
        view.title(metric) + (f" with {wanted.partners[metric]}" if metric in wanted.partners else "")
        for metric in (wanted.x, metrics[0])
    )
    names = "; ".join(point["label"] for point in frontier)
    caption = f"The top left is best. Nobody does better on both counts than those on the dashed frontier: {names}."
    if len(points) < 1 + wanted.frontier:
        return []
    spec = scatter(points, next(titles), next(titles), y_share=view.declared[metrics[0]].is_share, line=frontier)
    return [Figure(wanted.title, caption if frontier else wanted.caption, spec)]
