"""Who sits with whom: the line-ups that an experiment's seats make."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement, product

from comity.study.roster import Player

Seats = Sequence[tuple[Player, ...]]


def lineups(seats: Seats, pairing: str) -> Iterator[tuple[Player, ...]]:
    """`self` fills every seat with one player, and `unordered` counts the orders of the same players once."""
    names = [{player.name for player in seat} for seat in seats]
    if pairing == "self":
        yield from ((player,) * len(seats) for player in seats[0] if all(player.name in seat for seat in names))
    elif pairing == "all":
        yield from product(*seats)
    elif len(seats) == 2:
        # By name and not by place, so that the order of the file decides nothing.
        swappable = names[0] & names[1]
        yield from ((a, b) for a, b in product(*seats) if not (a.name > b.name and {a.name, b.name} <= swappable))
    else:
        yield from _make_ups(seats)


def count_lineups(seats: Seats, pairing: str) -> int:
    """Without listing them. For a group whose seats' lists overlap in part, this is an upper bound."""
    everywhere = len(set.intersection(*({player.name for player in seat} for seat in seats)))
    if pairing != "unordered":
        return everywhere if pairing == "self" else math.prod(map(len, seats))
    if len(seats) == 2:
        return math.prod(map(len, seats)) - math.comb(everywhere, 2)
    return math.prod(math.comb(len(names) + n - 1, n) for names, n in Counter(map(_names, seats)).items() if names)


def _make_ups(seats: Seats) -> Iterator[tuple[Player, ...]]:
    """Seats with the same list are filled together, so that fifty of them make 51 line-ups and not 2 ** 50."""
    players, kinds = {player.name: player for seat in seats for player in seat}, list(map(_names, seats))
    alike, seen = Counter(kinds), set()
    for chosen in product(*(combinations_with_replacement(names, count) for names, count in alike.items())):
        dealt = dict(zip(alike, map(iter, chosen), strict=True))
        lineup = [next(dealt[kind]) for kind in kinds]
        if (make_up := tuple(sorted(lineup))) not in seen:
            seen.add(make_up)
            yield tuple(players[name] for name in lineup)


def _names(seat: Sequence[Player]) -> tuple[str, ...]:
    return tuple(sorted(player.name for player in seat))
