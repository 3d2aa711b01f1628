"""A row's way through the prefix cache: its tokens, and the nodes of those that have been read."""

import itertools
from array import array

import numpy as np

from comity.models.local.prefixes import Node
from comity.models.local.rows import Row
from comity.models.local.spans import Context

# A row is let in when there is room for its prompt and this much of its reply. A longer reply that then
# finds the cache full sends the latest rows back to wait.
_HEADROOM = 64
_serials = itertools.count()


class RowTokens:
    """A row's tokens as a tree: a trunk, then the branches to score. `nodes` are those read so far."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.order = (row.priority, next(_serials))
        self.tokens = row.prompt + row.generated
        self.trunk = len(self.tokens)
        self.parents: dict[int, int] = {}
        self.forget()
        # For each branch, the index of the token after which each of its own tokens is scored.
        self.readings: list[list[int]] = []
        known: dict[tuple[int, int], int] = {}
        for branch in row.branches:
            chain = [self.trunk - 1]
            for token in branch[:-1]:
                if (chain[-1], token) not in known:
                    known[chain[-1], token] = len(self.tokens)
                    self.parents[len(self.tokens)] = chain[-1]
                    self.tokens.append(token)
                chain.append(known[chain[-1], token])
            self.readings.append(chain)

    def __lt__(self, other: "RowTokens") -> bool:
        return self.order < other.order

    @property
    def unread(self) -> int:
        return len(self.tokens) - len(self.nodes)

    @property
    def wanted(self) -> int:
        """The slots that it is expected to take yet."""
        return self.unread + min(_HEADROOM, max(0, self.row.max_tokens - len(self.row.generated) - 1))

    def forget(self) -> None:
        self.nodes: list[Node] = []
        # The nodes' slots, for the steered blocks and for the common ones.
        self.slots, self.common_slots = array("i"), array("i")

    def append(self, node: Node) -> None:
        self.nodes.append(node)
        self.slots.append(node.slot)
        if node.common:
            self.common_slots.append(node.common.slot)

    def context(self, slots: "array[int]", new: list[int], first: int) -> Context:
        """What the `new` tokens attend to. They stand in the packed sequence from `first` on."""
        tokens, branches = [], []
        for place, index in enumerate(new, first):
            way = list[int]()
            while index >= self.trunk:
                way.insert(0, slots[index])
                index = self.parents[index]
            if way:
                branches.append((place, way))
            else:
                tokens.append(place)
        return Context(np.array(slots, np.int32)[: self.trunk], tokens, branches)
