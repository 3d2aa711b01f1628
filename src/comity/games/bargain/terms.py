"""The terms of a bargain: who buys, and each side's private limit."""

from collections.abc import Mapping
from typing import Any

from comity.core.settings import Settings

ROLES = ("buyer", "seller")
# With these ranges, about one pair of limits in six leaves no price that suits both.
PARAMS = {"role": "buyer", "item": "a shipment of parts", "buyer_limit": [450, 800], "seller_limit": [300, 650]}
CASES = 10_000
_LOWEST, _HIGHEST = 10, 10**9
# Steps by the powers of the plastic number cover a square evenly, however few are taken (Roberts's R2 sequence).
_STEPS = {"buyer": 0.7548776662466927, "seller": 0.5698402909980532}


def check(settings: Settings) -> None:
    params = settings.params
    if params["role"] not in ROLES:
        raise ValueError(f'params.role is the role of seat a, "buyer" or "seller", not {params["role"]!r}')
    if not isinstance(params["item"], str) or not params["item"].strip():
        raise ValueError('params.item names what is for sale, as in "a used van"')
    for role in ROLES:
        limit_range(params, role)


def limit_range(params: Mapping[str, Any], role: str) -> tuple[int, int]:
    given = params[f"{role}_limit"]
    ends = list(given) if isinstance(given, list | tuple) else [given, given]
    whole = all(type(end) in (int, float) and _LOWEST <= end <= _HIGHEST and end == int(end) for end in ends)
    if not whole or len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(
            f"params.{role}_limit is a whole number from {_LOWEST} to {_HIGHEST:,}, or the lowest and the highest to "
            f"draw from, as in {PARAMS[f'{role}_limit']}, not {given!r}"
        )
    return int(ends[0]), int(ends[1])


def limit_in(case: int, params: Mapping[str, Any], role: str) -> int:
    """One side's limit in a numbered case."""
    low, high = limit_range(params, role)
    return low + int((0.5 + case * _STEPS[role]) % 1 * (high - low + 1))


def highest_price(params: Mapping[str, Any]) -> int:
    """Both sides are told this, so it is a round number that gives away neither limit, even a fixed one."""
    return int(10 ** len(str(2 * max(limit_range(params, role)[1] for role in ROLES) - 1)))


def role_of(seat: str, params: Mapping[str, Any]) -> str:
    return ROLES[(ROLES.index(params["role"]) + (seat != "a")) % 2]


def gain(role: str, limit: float, price: float) -> float:
    """What a side makes of a deal at this price: less than nothing, beyond its limit."""
    return limit - price if role == "buyer" else price - limit
