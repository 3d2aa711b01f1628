"""A row's way through the prefix cache: its tokens, and the nodes of those that have been read."""

import itertools

import numpy as np

from comity.models.local.plan import Piece
from comity.models.local.prefixes import Node
from comity.models.local.rows import Row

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
        self.nodes: list[Node] = []
        self.slots: list[int] = []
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

    def piece(self, new: list[int], first: int) -> Piece:
        """What the `new` tokens attend to. They stand in the packed sequence from `first` on."""
        length = len(self.nodes)
        positions = np.arange(length)
        visible = positions <= np.array(new)[:, None]
        if length > self.trunk:
            positions[self.trunk :] = [node.position for node in self.nodes[self.trunk :]]
            for query, index in enumerate(new):
                visible[query, self.trunk :] = False
                while index >= self.trunk:
                    visible[query, index] = True
                    index = self.parents[index]
        return Piece(first + np.arange(len(new)), positions[new], np.array(self.slots), positions, visible)
