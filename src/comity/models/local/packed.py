"""The fast engine: reading and generating for many rows in one packed step, over a shared prefix cache."""

import heapq
import itertools
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from comity.models.local import hardware
from comity.models.local.network import Network
from comity.models.local.plan import Piece, Plan
from comity.models.local.pool import Pool
from comity.models.local.prefixes import Node, PrefixTree
from comity.models.local.rows import Row
from comity.models.local.sampling import sample

# A row is let in when there is room for its prompt and this much of its reply. A longer reply that then
# finds the cache full sends the latest rows back to wait.
_HEADROOM = 64
_HEAD_ROWS = 128
_serials = itertools.count()


class _Path:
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

    def __lt__(self, other: "_Path") -> bool:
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


class PackedEngine:
    """Serves rows by priority, so that a trial under way finds its history still in the cache."""

    def __init__(self, network: Network, limits: hardware.Limits) -> None:
        self.network = network
        self.limits = limits
        self._waiting: list[_Path] = []
        self._running: list[_Path] = []
        self._allocate()

    def _allocate(self) -> None:
        self._tree = PrefixTree(self.limits.slots, int(self.limits.slots * self.limits.reserve))
        self.pool = Pool(self.limits.slots)
        # The last block's output for every cached token: a repeated request then costs only the head.
        self._final: Tensor | None = None

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._running)

    def add(self, row: Row) -> None:
        heapq.heappush(self._waiting, _Path(row))

    def abort(self, row: Row) -> None:
        for path in self._running:
            if path.row is row:
                self._tree.release(path.nodes)
        self._running = [path for path in self._running if path.row is not row]
        self._waiting = sorted(path for path in self._waiting if path.row is not row)

    @torch.inference_mode()
    def step(self) -> list[Row]:
        try:
            reading = self._schedule()
            if reading:
                self._read(reading)
            self._answer([path for path in self._running if not path.unread and not path.row.error])
        except Exception as error:
            if not hardware.is_out_of_memory(error) or self.limits.step_tokens == 1:
                raise
            self._shrink()
        finished = [path for path in self._running if path.row.finish_reason]
        self._running = [path for path in self._running if not path.row.finish_reason]
        for path in finished:
            self._tree.release(path.nodes)
        return [path.row for path in finished]

    def _shrink(self) -> None:
        """Start again with smaller steps and a smaller cache. Rows keep what they have generated."""
        for path in self._running:
            path.nodes, path.slots = [], []
            if not path.row.finish_reason:
                heapq.heappush(self._waiting, path)
        self._running = [path for path in self._running if path.row.finish_reason]
        slots, rows, tokens = self.limits.slots, self.limits.rows, self.limits.step_tokens
        self.limits = replace(
            self.limits, slots=slots * 3 // 4, rows=max(1, rows // 2), step_tokens=max(1, tokens // 2)
        )
        self._allocate()

    def _schedule(self) -> list[tuple[_Path, list[int]]]:
        """Choose this step's tokens: first those of running rows, then those of rows that now fit."""
        self._running.sort()
        while len(self._running) > 1 and sum(path.unread for path in self._running) > self._tree.available:
            self._send_back(self._running.pop())
        budget = self.limits.step_tokens
        reading = []
        for index in itertools.count():
            if index == len(self._running) and not (budget and self._admit()):
                break
            path = self._running[index]
            if path.unread > self._tree.available and len(self._running) == 1:
                self._reuse(path)
                if path.unread > self._tree.available:
                    path.row.finish_reason = "error"
                    path.row.error = (
                        f"a request of {len(path.tokens):,} tokens does not fit the cache of "
                        f"{self.limits.slots:,}. Raise `cache_gb` on the model"
                    )
                    break
            if new := self._extend(path, budget):
                reading.append((path, new))
                budget -= len(new)
        return reading

    def _admit(self) -> bool:
        if not self._waiting or len(self._running) >= self.limits.rows:
            return False
        path = heapq.heappop(self._waiting)
        self._reuse(path)
        promised = sum(other.wanted for other in self._running)
        if self._running and promised + path.wanted > self._tree.available:
            self._send_back(path)
            return False
        self._running.append(path)
        return True

    def _send_back(self, path: _Path) -> None:
        self._tree.release(path.nodes)
        path.nodes, path.slots = [], []
        heapq.heappush(self._waiting, path)

    def _reuse(self, path: _Path) -> None:
        self._extend(path, 0)

    def _extend(self, path: _Path, budget: int) -> list[int]:
        """Walk the row down the tree. Return the indices of the tokens, `budget` at most, that are new."""
        row, nodes, new = path.row, path.nodes, list[int]()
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
            elif len(new) < budget and self._tree.available:
                node = self._tree.grow(parent, token)
                new.append(index)
            else:
                break
            nodes.append(node)
            path.slots.append(node.slot)
        return new

    def _read(self, reading: list[tuple[_Path, list[int]]]) -> None:
        steerings = list(dict.fromkeys(path.row.steering for path, _ in reading))
        pieces, watched = [], {}
        tokens, written, owners = list[int](), list[int](), list[int]()
        for path, new in reading:
            pieces.append(path.piece(new, len(tokens)))
            written += [path.slots[index] for index in new]
            tokens += [path.tokens[index] for index in new]
            owners += [steerings.index(path.row.steering)] * len(new)
            path.row.computed += len(new)
            if path.row.watch and not path.unread:
                watched[path.row] = len(tokens) - 1
        network = self.network
        plan = Plan(self.pool, pieces, written, network.device)
        positions = np.concatenate([piece.token_positions for piece in pieces])
        where = ([0] * len(watched), list(watched.values())) if watched else None
        with network.steered(steerings, torch.tensor([owners]), where) as seen:
            hidden = network.model.get_decoder()(
                input_ids=torch.tensor([tokens], device=network.device),
                position_ids=torch.from_numpy(positions)[None].to(network.device),
                use_cache=False,
                comity_plan=plan,
            ).last_hidden_state[0]
        if self._final is None:
            self._final = hidden.new_empty(self.limits.slots, hidden.shape[-1])
        self._final[plan.written] = hidden
        for index, row in enumerate(watched):
            row.activations = torch.stack([layer[index] for layer in seen]).numpy()
            row.finish_reason = "stop"

    def _logits(self, slots: list[int]) -> Tensor:
        assert self._final is not None
        return self.network.logits(self._final[slots])

    def _answer(self, ready: list[_Path]) -> None:
        writing = [path for path in ready if not path.row.branches and not path.row.watch]
        for start in range(0, len(writing), _HEAD_ROWS):
            batch = writing[start : start + _HEAD_ROWS]
            tokens = sample(self._logits([path.slots[-1] for path in batch]), [path.row for path in batch])
            for path, token in zip(batch, tokens, strict=True):
                path.row.take(token)
                path.tokens.append(token)
                path.trunk += 1
        self._score([path for path in ready if path.row.branches])

    def _score(self, paths: list[_Path]) -> None:
        asked: dict[int, dict[int, float]] = {}
        for path in paths:
            for branch, chain in zip(path.row.branches, path.readings, strict=True):
                for token, index in zip(branch, chain, strict=True):
                    asked.setdefault(path.slots[index], {})[token] = 0.0
        slots = list(asked)
        for start in range(0, len(slots), _HEAD_ROWS):
            batch = slots[start : start + _HEAD_ROWS]
            for slot, scores in zip(batch, self._logits(batch).log_softmax(-1), strict=True):
                asked[slot] = dict(zip(asked[slot], scores[list(asked[slot])].tolist(), strict=True))
        for path in paths:
            path.row.branch_scores = [
                sum(asked[path.slots[index]][token] for token, index in zip(branch, chain, strict=True))
                for branch, chain in zip(path.row.branches, path.readings, strict=True)
            ]
            path.row.finish_reason = "stop"
