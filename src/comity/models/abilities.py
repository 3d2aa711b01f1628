"""What each provider's models can do. This is known from the study alone, with no key and no weights."""

from comity.core.requests import Abilities
from comity.models.settings import ModelTable

_LOCAL = Abilities(scores_options=True, takes_offsets=True, cuts_thought=True, holds_weights=True)


def abilities_of(table: ModelTable) -> Abilities:
    return _LOCAL if table.provider == "local" else Abilities()
