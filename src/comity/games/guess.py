"""The guessing game: who was that?"""

from comity.core.match import Match, Seat
from comity.core.questions import Choice


async def guess(a: Seat, b: Seat, match: Match) -> None:
    """Each names the other's family, in private, from the same list."""
    candidates = match._play.settings.orders[match._play.order - 1]
    question = Choice("guess", candidates)
    await match.together(a.ask(question, candidates=candidates), b.ask(question, candidates=candidates))
