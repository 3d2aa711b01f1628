"""Which rows run, and which of their tokens each step reads."""

import heapq
import itertools
from collections import Counter
from typing import NamedTuple

from comity.models.local.memory import Limits
from comity.models.local.prefixes import PrefixTree
from comity.models.local.row_tokens import RowTokens
from comity.models.local.rows import Row

_serials = itertools.count()


class Reading(NamedTuple):
    """The indices of a row's tokens that are new under its steering, and of those that are new under any."""

    path: RowTokens
    new: list[int]
    new_to_all: list[int]


class Schedule:
    """Serves rows by priority, so that a trial under way finds its history still in the cache."""

    def __init__(self, limits: Limits) -> None:
        self.running: list[RowTokens] = []
        self._waiting: list[RowTokens] = []
        self.restart(limits, common=False)

    def restart(self, limits: Limits, common: bool) -> None:
        """Begin again with nothing cached. Rows keep what they have generated."""
        for path in self.running:
            path.forget()
            if not path.row.finish_reason:
                heapq.heappush(self._waiting, path)
        self.running = [path for path in self.running if path.row.finish_reason]
        self._limits = limits
        self._tree = PrefixTree(limits.slots, int(limits.slots * limits.reserve), common)

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self.running)

    def add(self, row: Row) -> None:
        heapq.heappush(self._waiting, RowTokens(row))

    def abort(self, row: Row) -> None:
        for path in self.running:
            if path.row is row:
                self._tree.release(path.nodes)
        self.running = [path for path in self.running if path.row is not row]
        self._waiting = sorted(path for path in self._waiting if path.row is not row)

    def take_finished(self) -> list[Row]:
        finished = [path for path in self.running if path.row.finish_reason]
        self.running = [path for path in self.running if not path.row.finish_reason]
        for path in finished:
            self._tree.release(path.nodes)
        return [path.row for path in finished]

    def next_step(self) -> list[Reading]:
        """Choose this step's tokens: first those of running rows, then those of rows that now fit."""
        self.running.sort()
        while len(self.running) > 1 and sum(path.unread for path in self.running) > self._tree.available:
            self._send_back(self.running.pop())
        budget = self._limits.step_tokens
        readings = []
        for index in itertools.count():
            if index == len(self.running) and not (budget and self._admit()):
                break
            path = self.running[index]
            if path.unread > self._tree.available and len(self.running) == 1:
                self._extend(path, 0)
                if path.unread > self._tree.available:
                    path.row.finish_reason = "error"
                    path.row.error = (
                        f"a request of {len(path.tokens):,} tokens does not fit the cache of "
                        f"{self._limits.slots:,}. Raise `cache_gb` on the model"
                    )
                    break
            if (reading := self._extend(path, budget)).new:
                readings.append(reading)
                budget -= len(reading.new)
        return readings

    def _admit(self) -> bool:
        if not self._waiting or len(self.running) >= self._limits.rows:
            return False
        path = heapq.heappop(self._waiting)
        self._extend(path, 0)
        needed = self._slots_for([*self.running, path])
        ample = len(self.running) >= self._limits.ample_rows
        if self.running and not self._tree.holds(needed, with_reserve=not ample):
            self._send_back(path)
            return False
        self._tree.expect(needed)
        self.running.append(path)
        return True

    def _slots_for(self, paths: list[RowTokens]) -> int:
        """What these rows hold and will take, and room for the history of each partner that waits for its turn.

        A smaller batch costs far less than reading that history anew at every turn. It gets half as much again as
        it needs, since the histories of trials that have just ended or been sent back are evicted later than it.
        """
        own = self._tree.pinned + sum(path.wanted for path in paths)
        seats = Counter(path.row.priority for path in paths)
        awaited = sum(len(path.tokens) for path in paths if path.row.paired and seats[path.row.priority] == 1)
        return own + int(1.5 * own * awaited) // sum(len(path.tokens) for path in paths)

    def _send_back(self, path: RowTokens) -> None:
        self._tree.release(path.nodes)
        path.forget()
        heapq.heappush(self._waiting, path)

    def _extend(self, path: RowTokens, budget: int) -> Reading:
        """Walk the row down the tree, through what is cached and `budget` new tokens at most."""
        row, nodes, reading = path.row, path.nodes, Reading(path, [], [])
        root = self._tree.root(row.steering.key if row.steering else "")
        for index in range(len(nodes), len(path.tokens)):
            parent = nodes[path.parents.get(index, index - 1)] if index else root
            token: int | str = path.tokens[index]
            if row.watch and index == path.trunk - 1:
                # Blocks' outputs are not cached, so a watched token gets a node that nobody else finds.
                token = f"watched {next(_serials)}"
            node = parent.children.get(token)
            if node and (node.pins or self._tree.available):
                self._tree.pin(node)
            elif len(reading.new) < budget and self._tree.available:
                node = self._tree.grow(parent, token)
                reading.new.append(index)
                if node.common and node.common.pins == 1:
                    reading.new_to_all.append(index)
            else:
                break
            path.append(node)
        return reading
