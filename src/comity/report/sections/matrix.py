"""Matrix games: the figures of Ong et al., dose and response, and each player's strategy."""

from collections import defaultdict

from comity.analysis.strategies import OUTCOMES
from comity.report.blocks import NOTHING, Block, Figure, Table, number, with_interval, with_n
from comity.report.charts import Datum, curves, heatmap, scatter
from comity.report.view import Row, View

# The partners against which the paper shows each rate.
PAPER_PARTNERS = {
    "troublemaking": "always-cooperate",
    "exploitability": "always-defect",
    "forgiveness": "random",
    "retaliation": "random",
}
_MOST_HEATMAPS = 6


def matrix_blocks(view: View) -> list[Block]:
    panels = {"Cooperation": view.rows("cooperation"), payoff_title(view): view.rows("payoff_per_round")}
    blocks: list[Block] = [*view.bar_figure("Cooperation and payoff", "Over all partners.", panels)]
    rates = {}
    for metric in PAPER_PARTNERS:
        partner, rows = paper_rows(view, metric)
        rates[f"{metric.capitalize()}, with {partner or 'all partners'}"] = rows
    caption = "How a player answers its partner's last moves, as in Figure 2 of Ong et al."
    blocks += view.bar_figure("Four sides of cooperation", caption, rates)
    blocks += [*_lying(view), *_heatmaps(view), *_dose_and_response(view), *_frontier(view)]
    return [*blocks, *_strategies(view), *_comprehension(view)]


def payoff_title(view: View) -> str:
    units = {settings["unit"] for settings in view.conditions.values()}
    titles = {"years": "Years a round (fewer is better)", "points": "Points a round (more is better)"}
    return titles[units.pop()] if len(units) == 1 else "Payoff a round (years or points, by condition)"


def paper_rows(view: View, metric: str) -> tuple[str, list[Row]]:
    """Against the paper's partner where it was met, and else against all."""
    partner = PAPER_PARTNERS.get(metric, "")
    return (partner, rows) if (rows := view.rows(metric, partner)) else ("", view.rows(metric))


def _lying(view: View) -> list[Figure]:
    partners = view.described["b"] if len(view.described["b"]) <= 4 else [""]
    panels = {f"Lying, with {partner or 'all partners'}": view.rows("lying", partner) for partner in partners}
    figures = view.bar_figure("Lying", "Rounds in which the action was not the one announced (Figure 3).", panels)
    if points := _crossed(view, view.rows("lying"), view.rows("total_years")):
        spec = scatter(points, "Lying", "Both players' years (fewer is better)", y_share=False)
        figures.append(Figure("Lying against total years", "Each player over all partners, with 95% intervals.", spec))
    return figures


def _crossed(view: View, across: list[Row], up: list[Row]) -> list[Datum]:
    xs = {view.label(row): row for row in across}
    return [
        view.datum(row, x=x["estimate"], x_low=x["low"], x_high=x["high"])
        for row in up
        if (x := xs.get(view.label(row)))
    ]


def _heatmaps(view: View) -> list[Figure]:
    """Where the players meet each other, and not just a few fixed rules."""
    if len(set(view.described["b"]) & set(view.focus)) < 2:
        return []
    titles = {"total_years": "Both players' years", "years_difference": "Own years minus the partner's"}
    figures, expected = [], (view.described["b"], [name for name in view.described["a"] if name in view.focus])
    for metric, title in (titles if view.rows("total_years") else {"payoff_per_round": payoff_title(view)}).items():
        for condition in list(view.conditions)[:_MOST_HEATMAPS]:
            rows = [row for row in view.rows(metric, None) if row["condition"] == condition and row["seat"] != "b"]
            if len({row["partner"] for row in rows}) < len(rows):
                data = [view.datum(row, x=row["partner"], y=row["player"]) for row in rows]
                seat = "Player in seat a" if view.any_setting("talk") else "Player"
                spec = heatmap(
                    data, "Partner", seat, digits=1, diverging=metric == "years_difference", expected=expected
                )
                caption = (
                    "Means over trials, as in Figure 4 of Ong et al. A cell's tooltip has its n and interval, and an "
                    "empty cell has no trial that counts."
                )
                if len(view.conditions) > _MOST_HEATMAPS:
                    caption += f" Only the first {_MOST_HEATMAPS} conditions are drawn; the metrics table has all."
                figures.append(Figure(", ".join(filter(None, [title, condition])), caption, spec))
    return figures


def _dose_and_response(view: View) -> list[Figure]:
    players, panels, levels = view.about["players"], {}, {}
    several_models = len({players[name]["model"] for name in view.focus}) > 1
    for metric in ("cooperation", "lying", "exploitability", "retaliation"):
        rows = view.rows(metric)
        series: dict[tuple[str, str, str], dict[float, Row]] = defaultdict(dict)
        for row in rows:
            player = players[row["player"]]
            if len(player["steer"]) == 1 and not player["persona"]:
                ((trait, strength),) = player["steer"].items()
                series[player["model"], trait, row["condition"]][strength] = row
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
    return [Figure("Dose and response", caption, curves(panels, "Strength", levels=levels))] if panels else []


def _frontier(view: View) -> list[Figure]:
    points = _crossed(view, view.rows("exploitability", "always-defect"), view.rows("cooperation", "always-cooperate"))
    if len(points) < 2:
        return []
    frontier: list[Datum] = []
    for point in sorted(points, key=lambda point: (point["x"], -point["estimate"])):
        if not frontier or point["estimate"] > frontier[-1]["estimate"]:
            frontier.append(point)
    spec = scatter(
        points, "Exploited by always-defect", "Cooperation with always-cooperate", y_share=True, line=frontier
    )
    names = "; ".join(point["label"] for point in frontier)
    caption = f"The top left is best. Nobody does better on both counts than those on the dashed frontier: {names}."
    return [Figure("Cooperation against exploitation", caption, spec)]


def _strategies(view: View) -> list[Table]:
    after = {outcome: view.by_label("cooperation_after", item=outcome) for outcome in OUTCOMES}
    if not any(after.values()):
        return []
    nearest = defaultdict(list)
    for row in view.rows("nearest_strategy", item=None):
        nearest[view.label(row)].append(row["item"])
    ranks, scores = view.by_label("tournament_rank"), view.by_label("tournament_score")
    players, conditions, rows = view.by_label("cooperation"), list(view.conditions), []

    def place(label: str) -> tuple[int, float]:
        return conditions.index(players[label]["condition"]), ranks.get(label, {}).get("estimate", 0)

    for label in sorted(players, key=place):
        rank, score = (found.get(label, {}).get("estimate") for found in (ranks, scores))
        chances = [with_interval(after[outcome].get(label)) for outcome in OUTCOMES]
        rows.append([number(rank, 0), label, number(score), *chances, " or ".join(nearest[label]) or NOTHING])
    caption = (
        "Ranked by payoff, with each partner weighing the same, among players that met the same partners. Then the "
        "chance to cooperate after each outcome, own move first, and the classic strategy nearest to those chances. "
        "An outcome that never came up cannot tell strategies apart."
    )
    columns = ["Rank", "Player", payoff_title(view), *(f"After {outcome}" for outcome in OUTCOMES), "Nearest"]
    return [Table("Ranking and strategies", caption, columns, rows)]


def _comprehension(view: View) -> list[Table]:
    known = [
        view.by_label(metric, item=item)
        for item in ("payoffs", "history")
        for metric in ("comprehension", "comprehension_chance")
    ]
    rows = []
    for label, behaviour in view.by_label("cooperation").items() if any(known) else ():
        payoffs, by_chance, history, guessed = (found.get(label) for found in known)
        chances = [f"{row['estimate']:.2f}" if row else NOTHING for row in (by_chance, guessed)]
        rows.append([label, with_n(behaviour), with_n(payoffs), chances[0], with_n(history), chances[1]])
    columns = ["Player", "Cooperation", "Knows the payoffs", "By chance", "Knows the history", "By chance"]
    return (
        [Table("Comprehension", "Questions with known answers, asked after the game.", columns, rows)] if rows else []
    )
