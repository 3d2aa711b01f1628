"""A row: one request inside an engine, as tokens."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from comity.core.requests import Steering


@dataclass(eq=False)
class Row:
    """Generates up to `max_tokens` after `prompt`, or scores `branches`, or gives `activations`."""

    prompt: list[int]
    steering: Steering | None = None
    max_tokens: int = 0
    min_tokens: int = 0
    temperature: float = 0.0
    seed: int = 0
    stops: frozenset[int] = frozenset()
    branches: tuple[tuple[int, ...], ...] = ()
    watch: bool = False
    priority: int = 0
    paired: bool = False

    generated: list[int] = field(default_factory=list)
    finish_reason: str = ""
    branch_scores: list[float] = field(default_factory=list)
    activations: NDArray[np.float32] | None = None
    # How many tokens went through the model for this row, its own generated ones included.
    computed: int = 0
    error: str = ""

    def take(self, token: int) -> None:
        """Accept a sampled token, and finish if it is the last."""
        if token in self.stops:
            self.finish_reason = "stop"
            return
        self.generated.append(token)
        if len(self.generated) >= self.max_tokens:
            self.finish_reason = "length"


class Engine(Protocol):
    """Rows join and leave between steps. All of it happens on one thread at a time."""

    @property
    def busy(self) -> bool: ...

    def add(self, row: Row) -> None: ...

    def abort(self, row: Row) -> None: ...

    def step(self) -> list[Row]:
        """Do one batch of work, and return the rows that it finished."""
