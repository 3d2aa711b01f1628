"""Each player's strategy, and what it understood of the game."""

from collections import defaultdict

from comity.analysis.strategies import OUTCOMES
from comity.report.blocks import NOTHING, Table, number, with_interval, with_n
from comity.report.view import View


def ranking_tables(view: View) -> list[Table]:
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
    columns = [
        "Rank",
        "Player",
        view.title("payoff_per_round") if ranks else "Payoff",
        *(f"After {outcome}" for outcome in OUTCOMES),
        "Nearest",
    ]
    return [Table("Ranking and strategies", caption, columns, rows)]


def comprehension_tables(view: View) -> list[Table]:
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
