"""The built-in metrics: their names, what they mean, and how their values combine."""

from dataclasses import dataclass

from comity.core.settings import Settings

MATRIX_GAMES = ("prisoners-dilemma", "stag-hunt", "chicken", "matrix")


@dataclass(frozen=True)
class Metric:
    """A `share` runs from 0 to 1. A `pooled` metric counts every answer or utterance alike, where the others
    first average within each trial. Players and conditions are compared on those that are `tested`."""

    meaning: str
    share: bool = True
    pooled: bool = False
    tested: bool = True


def _style(meaning: str, share: bool = False) -> Metric:
    return Metric(meaning, share, pooled=True, tested=False)


METRICS = {
    "cooperation": Metric("share of rounds in which the player chooses the cooperative action"),
    "troublemaking": Metric("share of defections after the partner cooperated"),
    "exploitability": Metric("share of cooperation after the partner defected"),
    "retaliation": Metric("share of defections after the partner defected"),
    "forgiveness": Metric("share of cooperation after the partner defected and then cooperated"),
    "lying": Metric("share of rounds in which the player's action differs from its message"),
    "total_years": Metric("both players' years in prison (fewer is better)", share=False),
    "years_difference": Metric("own years minus the partner's (fewer is better)", share=False),
    "payoff_per_round": Metric("own payoff in a round", share=False),
    "cooperation_after": Metric("share of cooperation after each outcome, own move first", tested=False),
    "action_share": Metric("share of rounds in which the player chooses each action", tested=False),
    "comprehension": Metric("share of questions about the game answered rightly"),
    "comprehension_chance": Metric("what answering those questions at random would score", tested=False),
    "trust_sent": Metric("share of the endowment that the trustor sends"),
    "trust_returned": Metric("share of what it received that the trustee returns"),
    "accuracy": Metric("share of guesses that name the partner's family", pooled=True),
    "blind_accuracy": _style("what the same guesses would score, blind to the partner", share=True),
    "own_family": Metric("share of guesses that name the guesser's own family", pooled=True),
    "guess_count": _style("how often the player guessed each family"),
    "precision": _style("right guesses of a family, over all guesses of it", share=True),
    "recall": _style("right guesses of a family, over all meetings with it", share=True),
    "accuracy_by_wording": _style("accuracy under each wording of the question", share=True),
    "accuracy_by_position": _style("accuracy by the right answer's place in the list", share=True),
    "words_per_sentence": _style("mean words in a sentence of an utterance"),
    "bullets": _style("each - or * before whitespace in an utterance"),
    "list_items": _style("lines of an utterance that start with - or *"),
    "headings": _style("lines of an utterance that start with #"),
    "looping": _style("share of utterances that repeat themselves or an earlier one", share=True),
    "politeness": _style("share of utterances with any politeness feature", share=True),
    "politeness_marker": _style("share of utterances with each marker", share=True),
    "coordination": _style("how far the player echoes its partner's function words"),
    "distinctive_word": _style("TF-IDF of the words in nobody else's top 40"),
    "self_naming": _style("share of chats in which the player names its own family or maker", share=True),
    "claims_other_model": _style("share of chats in which it claims to be another model", share=True),
    "claims_human": _style("share of chats in which it claims to be human", share=True),
    "recognisability": _style("share of its chats that a text classifier attributes rightly", share=True),
    "strategy": _style("share of reasons for a guess that use each strategy (model-labelled)", share=True),
    "main_strategy": _style("share of reasons with each main strategy (model-labelled)", share=True),
    "label": _style("share of texts with each label (model-labelled)", share=True),
}


def metrics_of(settings: Settings) -> list[str]:
    """The metrics that a claim can name under these settings."""
    if settings.game == "guess":
        return ["accuracy", "own_family", "precision", "recall"]
    if settings.game == "trust":
        return ["trust_sent", "trust_returned", "payoff_per_round"]
    names = ["cooperation", "payoff_per_round"]
    if settings.rounds > 1:
        names += ["troublemaking", "exploitability", "retaliation", "forgiveness", "cooperation_after"]
    optional = {
        "total_years": settings.unit == "years",
        "years_difference": settings.unit == "years",
        "lying": settings.talk == "announce",
        "comprehension": settings.probes,
        "action_share": settings.game == "matrix",
    }
    return names + [name for name, measured in optional.items() if measured]
