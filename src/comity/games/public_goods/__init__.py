"""The public goods game, with and without punishment."""

from comity.core.seats import MOST_SEATS
from comity.core.settings import Settings
from comity.games import amount_players, group
from comity.games.game import Game
from comity.games.public_goods import metrics
from comity.games.public_goods.play import public_goods
from comity.games.templates import prompts_in


def _check(settings: Settings) -> None:
    group.check_settings(settings)
    group.check_number(settings.params, "endowment", 1, 1_000_000)
    group.check_number(settings.params, "return", 0, 100, whole=False)
    group.check_number(settings.params, "fine", 0, 100, whole=False)
    if not isinstance(settings.params["punishment"], bool):
        raise ValueError(f"`params.punishment` should be true or false, not {settings.params['punishment']!r}")


GAMES = {
    "public-goods": Game(
        public_goods,
        summary="each player gives what it likes to a project that pays everyone. To give nothing is best for one.",
        source=(
            "Fehr and Gächter (2000), Cooperation and punishment in public goods experiments, American Economic "
            "Review 90"
        ),
        seats=(2, MOST_SEATS),
        usual_seats=4,
        rounds=10,
        params={"endowment": 20, "return": 0.4, "punishment": False, "fine": 3},
        check=_check,
        takes=group.TAKES,
        draws=lambda settings: False,
        prompts=prompts_in(__file__),
        rules="public-goods",
        ask="public-goods-ask",
        wordings=5,
        metrics=metrics.declared,
        measure=metrics.measure,
        figures=metrics.figures,
        headline=("contribution", "payoff_per_round", "punishment", "free_riding"),
        find_player=amount_players.find_player,
        players=amount_players.NAMES,
    )
}
