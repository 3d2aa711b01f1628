from comity.games.game import Game

GAMES: dict[str, Game] = {}
