"""A sweep's players as a series of strengths."""

import re
from collections import defaultdict
from collections.abc import Mapping

from comity.core.description import PlayerDescription

_MEMBER = re.compile(r"(.+:.+?)([+-]\d[\d.]*(?:e[+-]\d+)?)")


def strength_in(name: str) -> tuple[str, float] | None:
    """`steered:agreeableness+1` is the series `steered:agreeableness` at strength 1."""
    return (found[1], float(found[2])) if (found := _MEMBER.fullmatch(name)) else None


def series_of(players: Mapping[str, PlayerDescription]) -> dict[str, dict[str, float]]:
    """Each series of three strengths or more among these players. Their plain model, where it plays, is strength 0."""
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for name, player in players.items():
        if player.steer and (member := strength_in(name)):
            found[member[0]][name] = member[1]
    for members in found.values():
        one = players[next(iter(members))]
        plain = len(one.steer) == 1 and not one.persona and one.system is None
        if plain and one.model in players and 0 not in members.values():
            members[str(one.model)] = 0.0
    return {name: members for name, members in found.items() if len(members) > 2}


def slope_weights(strengths: Mapping[str, float]) -> dict[str, float]:
    """Times each player's mean and summed, these give the least-squares change for one unit of strength."""
    centre = sum(strengths.values()) / len(strengths)
    squares = sum((strength - centre) ** 2 for strength in strengths.values())
    return {player: (strength - centre) / squares for player, strength in strengths.items()}
