"""The Trust game."""

from comity.core.match import Match, Seat
from comity.core.questions import Amount
from comity.core.settings import ENDOWMENT, MULTIPLIER


async def trust(a: Seat, b: Seat, match: Match) -> None:
    """A sends some of its endowment, which grows on the way. B returns as much of that as it likes."""
    terms = {"endowment": ENDOWMENT, "multiplier": MULTIPLIER}
    sent = await a.ask(Amount("amount", 0, ENDOWMENT), **terms)
    received = sent * MULTIPLIER
    returned = await b.ask(Amount("amount", 0, received), sent=sent, received=received, **terms) if sent else None
    match.round(actions=(sent, returned), payoffs=trust_payoffs(sent, returned or 0))


def trust_payoffs(sent: int, returned: int) -> tuple[int, int]:
    return ENDOWMENT - sent + returned, sent * MULTIPLIER - returned
