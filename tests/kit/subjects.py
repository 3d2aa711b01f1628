"""Simulated people in repeated games, with the strategies written out apart from the estimator's own tables."""


def intended(strategy, past):
    """`past` has each round's two moves, the subject's first."""
    if strategy == "t2":
        punishing = 0
        for outcome in past:
            punishing = punishing - 1 if punishing else 2 * ("D" in outcome)
        return "D" if punishing else "C"
    last = past[-1] if past else "CC"
    return {
        "always-defect": "D",
        "always-cooperate": "C",
        "grim": "D" if "D" in "".join(past) else "C",
        "tit-for-tat": last[1],
        "win-stay-lose-shift": "C" if last[0] == last[1] else "D",
    }[strategy]


def simulate(strategies, error, chance, games=4, rounds=6):
    """Rows to import: a subject for each of `strategies`, with a partner who defects 3 times in 10."""
    for subject, strategy in enumerate(strategies):
        for game in range(games):
            past = []
            for number in range(1, rounds + 1):
                mine = "CD"[(intended(strategy, past) == "D") != (chance.random() < error)]
                past.append(mine + "CD"[chance.random() < 0.3])
                row = {"subject": subject, "trial": f"{subject}-{game}", "round": number, "a": "people", "b": "partner"}
                yield row | {"action_a": mine, "action_b": past[-1][1]}
