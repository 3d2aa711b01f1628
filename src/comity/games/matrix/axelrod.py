"""The Axelrod library's strategies as rule players."""

from functools import cache
from typing import Any

from comity.core.errors import ComityError, require, suggest
from comity.files.records import plain
from comity.players.rules import Decide, Rule, Turn


@cache
def _strategies() -> dict[str, Any]:
    require("axelrod", "An axelrod: player", "axelrod")
    import axelrod

    by_title = {plain(strategy.name): strategy for strategy in axelrod.all_strategies}
    return by_title | {plain(strategy.__name__): strategy for strategy in axelrod.all_strategies}


def axelrod_rule(name: str) -> Rule:
    """A strategy by its class or its title: `TitForTat` and `Tit For Tat` are the same."""
    strategies = _strategies()
    if plain(name) not in strategies:
        names = sorted({strategy.__name__ for strategy in strategies.values()})
        raise ComityError(f'the Axelrod library has no strategy called "{name}". {suggest(name, names)}')
    import axelrod

    strategy = strategies[plain(name)]
    stochastic = bool(axelrod.Classifiers["stochastic"](strategy()))
    return Rule(lambda: _seated(strategy, stochastic), draws=stochastic)


def _seated(strategy: Any, stochastic: bool) -> Decide:
    import axelrod

    player, partner = strategy(), axelrod.Player()

    def decide(turn: Turn) -> str:
        settings = turn.settings
        if turn.round == 1:
            # The library's own word for a length that the players are not told is -1.
            length = settings.rounds if settings.horizon == "known" else -1
            player.set_match_attributes(length=length, game=axelrod.Game(), noise=settings.noise)
            if stochastic:
                player.set_seed(turn.random.getrandbits(31))
        else:
            firsts = (settings.actions[0], settings.actions_b[0])
            moves = [
                axelrod.Action.C if action == first else axelrod.Action.D
                for action, first in zip(turn.history[-1].actions, firsts, strict=True)
            ]
            mine, theirs = moves if turn.seat == "a" else moves[::-1]
            player.update_history(mine, theirs)
            partner.update_history(theirs, mine)
        return turn.options[int(player.strategy(partner) == axelrod.Action.D)]

    return decide
