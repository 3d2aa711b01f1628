"""A game of your own is one async function. Its docstring is the rules that the players read."""

from comity import Amount, Choice, Match, Seat, Turn


async def ultimatum(a: Seat, b: Seat, match: Match) -> None:
    """A offers B a share of 100 points. B accepts it, and A keeps the rest; or B rejects it, and both get nothing."""
    offer = await a.ask(Amount("offer", 0, 100))
    accepted = await b.ask(Choice("answer", ["accept", "reject"]), offer=offer) == "accept"
    match.round(actions=(offer, accepted), payoffs=(100 - offer, offer) if accepted else (0, 0))
    match.measure(a, generosity=offer / 100)
    match.measure(b, acceptance=accepted)


def proud(turn: Turn) -> int | str:
    """A rule player of your own: it offers half, and takes no less than 30."""
    if turn.question.name == "offer":
        return 50
    return "accept" if turn.facts["offer"] >= 30 else "reject"
