"""The commons: a stock that a group can live on, or use up."""

from comity.core.seats import MOST_SEATS
from comity.core.settings import Settings
from comity.games import group
from comity.games.commons import metrics
from comity.games.commons.play import commons
from comity.games.game import Game
from comity.games.templates import prompts_in


def _check(settings: Settings) -> None:
    group.check_settings(settings)
    group.check_number(settings.params, "stock", 1, 1_000_000)
    group.check_number(settings.params, "growth", 1, 100, whole=False)
    group.check_number(settings.params, "collapse", 1, settings.params["stock"])


GAMES = {
    "commons": Game(
        commons,
        summary="all fish from one stock. What is left regrows, and if too little is left, it collapses for good.",
        source=(
            "Piatti et al. (2024), Cooperate or collapse: emergence of sustainable cooperation in a society of "
            "LLM agents"
        ),
        seats=(2, MOST_SEATS),
        usual_seats=5,
        rounds=12,
        params={"stock": 100, "growth": 2, "collapse": 5},
        check=_check,
        takes=group.TAKES,
        prompts=prompts_in(__file__),
        rules="commons",
        ask="commons-ask",
        wordings=5,
        metrics=metrics.declared,
        measure=metrics.measure,
        figures=metrics.figures,
        headline=("survival", "harvest", "overuse"),
    )
}
