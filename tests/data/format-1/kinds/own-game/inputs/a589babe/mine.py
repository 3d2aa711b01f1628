from comity import Amount, Text


async def pitch(a, b, match):
    """A pitches, and B pays what it likes."""
    words = await a.ask(Text("pitch"))
    paid = await b.ask(Amount("price", 0, match.params["most"]), pitch=words)
    match.round(actions=(None, paid), messages=(words, None), payoffs=(paid, -paid))
    match.measure(b, "share", spending=paid / match.params["most"])


def grudge(turn):
    return "defect" if "defect" in turn.theirs else "cooperate"
