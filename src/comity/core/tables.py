"""A run as the store gives it to the analysis: its description and its raw tables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polars import DataFrame


@dataclass(frozen=True)
class Tables:
    """The current trials only. The other tables refer to a trial by its `id`."""

    about: dict[str, Any]
    trials: DataFrame
    rounds: DataFrame
    decisions: DataFrame
    utterances: DataFrame
    measures: DataFrame
    labels: DataFrame
    calls: DataFrame

    def settings(self, experiment: str, condition: str) -> dict[str, Any]:
        found: dict[str, Any] = self.about["experiments"][experiment]["conditions"][condition]
        return found
