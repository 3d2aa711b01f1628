"""Show how far a run has come, what it has cost, and the time left."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from comity.core.match import TrialRecord
from comity.core.text import printable
from comity.runs.dispatcher import Usage
from comity.runs.terminal import messages

log = logging.getLogger("comity")
_LINE_EVERY = 20.0


class Meter:
    """A live bar on a terminal, and a plain line now and then anywhere else."""

    def __init__(self, total: int, usage: Mapping[str, Usage], unit: str = "trials") -> None:
        self._total, self._usage, self._unit = total, usage, unit
        self._done = 0
        self.in_play: dict[int, TrialRecord] = {}
        self._started: float | None = None
        self._last_line = time.monotonic()
        self._live = messages.is_terminal and log.isEnabledFor(logging.INFO)
        columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False))
        self._bar = Progress(*columns, console=messages, transient=True, disable=not self._live)
        self._task = self._bar.add_task(unit, total=total)

    @contextmanager
    def shown(self) -> Iterator["Meter"]:
        with self._bar:
            yield self
        if spending := self._spending():
            log.info("This command used: %s.", spending)

    def start(self) -> None:
        """Time left is judged from here, so that loading and training do not count in it."""
        self._started = self._started or time.monotonic()

    def advance(self) -> None:
        self._done += 1

    def refresh(self) -> None:
        now = time.monotonic()
        status = self._unit
        # Batched trials go forward together and all end at once, so those under way count in part.
        done = self._done + sum(map(_share_played, self.in_play.values()))
        if done and self._started:
            left = (now - self._started) * (self._total - done) / done
            status += f", {timedelta(seconds=round(left))} left"
        status = printable("; ".join(filter(None, [status, self._spending()])))
        self._bar.update(self._task, completed=self._done, description=status)
        if not self._live and self._started and now - self._last_line >= _LINE_EVERY:
            self._last_line = now
            log.info("%d/%d %s", self._done, self._total, status)

    def _spending(self) -> str:
        return "; ".join(
            f"{name} {used.input_tokens:,} tokens in, {used.output_tokens:,} out"
            + (f", ${used.cost:.4f}" if used.cost else "")
            for name, used in self._usage.items()
        )


def _share_played(record: TrialRecord) -> float:
    return min(1.0, (len(record.chat) + len(record.rounds)) / (record.settings.chat + record.settings.rounds))
