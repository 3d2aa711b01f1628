"""The built-in games. Each has one home, and one line here."""

from comity.games import bargain, commons, guess, matrix, public_goods, trust
from comity.games.game import Game
from comity.players.rules import Rule

GAMES: dict[str, Game] = {
    **matrix.GAMES,
    "trust": trust.GAME,
    "guess": guess.GAME,
    **bargain.GAMES,
    **public_goods.GAMES,
    **commons.GAMES,
}


def find_rule(name: str) -> Rule | None:
    """The built-in rule player of this name, if any game has one."""
    return next(filter(None, (game.find_player(name) for game in GAMES.values())), None)
