"""The fast engine: reading and generating for many rows in one packed step, over a shared prefix cache."""

import heapq
import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from comity.models.local import hardware
from comity.models.local.kv_cache import KVCache
from comity.models.local.network import Network
from comity.models.local.plan import Plan
from comity.models.local.prefixes import PrefixTree
from comity.models.local.row_tokens import RowTokens
from comity.models.local.rows import Row
from comity.models.local.sampling import sample

_HEAD_ROWS = 128
_serials = itertools.count()


class PackedEngine:
    """Serves rows by priority, so that a trial under way finds its history still in the cache."""

    def __init__(self, network: Network, limits: hardware.Limits) -> None:
        self.network = network
        self.limits = limits
        self._waiting: list[RowTokens] = []
        self._running: list[RowTokens] = []
        self._allocate()

    def _allocate(self) -> None:
        self._tree = PrefixTree(self.limits.slots, int(self.limits.slots * self.limits.reserve))
        self.pool = KVCache(self.limits.slots)
        # The last block's output for every cached token: a repeated request then costs only the head.
        self._final: Tensor | None = None

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._running)

    def add(self, row: Row) -> None:
        heapq.heappush(self._waiting, RowTokens(row))

    def abort(self, row: Row) -> None:
        for trail in self._running:
            if trail.row is row:
                self._tree.release(trail.nodes)
        self._running = [trail for trail in self._running if trail.row is not row]
        self._waiting = sorted(trail for trail in self._waiting if trail.row is not row)

    @torch.inference_mode()
    def step(self) -> list[Row]:
        try:
            reading = self._schedule()
            if reading:
                self._read(reading)
            self._answer([trail for trail in self._running if not trail.unread and not trail.row.error])
        except Exception as error:
            if not hardware.is_out_of_memory(error) or self.limits.step_tokens == 1:
                raise
            self._shrink()
        finished = [trail for trail in self._running if trail.row.finish_reason]
        self._running = [trail for trail in self._running if not trail.row.finish_reason]
        for trail in finished:
            self._tree.release(trail.nodes)
        return [trail.row for trail in finished]

    def _shrink(self) -> None:
        """Start again with smaller steps and a smaller cache. Rows keep what they have generated."""
        for trail in self._running:
            trail.nodes, trail.slots = [], []
            if not trail.row.finish_reason:
                heapq.heappush(self._waiting, trail)
        self._running = [trail for trail in self._running if trail.row.finish_reason]
        slots, rows, tokens = self.limits.slots, self.limits.rows, self.limits.step_tokens
        self.limits = replace(
            self.limits, slots=slots * 3 // 4, rows=max(1, rows // 2), step_tokens=max(1, tokens // 2)
        )
        self._allocate()

    def _schedule(self) -> list[tuple[RowTokens, list[int]]]:
        """Choose this step's tokens: first those of running rows, then those of rows that now fit."""
        self._running.sort()
        while len(self._running) > 1 and sum(trail.unread for trail in self._running) > self._tree.available:
            self._send_back(self._running.pop())
        budget = self.limits.step_tokens
        reading = []
        for index in itertools.count():
            if index == len(self._running) and not (budget and self._admit()):
                break
            trail = self._running[index]
            if trail.unread > self._tree.available and len(self._running) == 1:
                self._reuse(trail)
                if trail.unread > self._tree.available:
                    trail.row.finish_reason = "error"
                    trail.row.error = (
                        f"a request of {len(trail.tokens):,} tokens does not fit the cache of "
                        f"{self.limits.slots:,}. Raise `cache_gb` on the model"
                    )
                    break
            if new := self._extend(trail, budget):
                reading.append((trail, new))
                budget -= len(new)
        return reading

    def _admit(self) -> bool:
        if not self._waiting or len(self._running) >= self.limits.rows:
            return False
        trail = heapq.heappop(self._waiting)
        self._reuse(trail)
        needed = self._slots_for([*self._running, trail])
        if self._running and needed > self.limits.slots:
            self._send_back(trail)
            return False
        self._tree.expect(needed)
        self._running.append(trail)
        return True

    def _slots_for(self, trails: list[RowTokens]) -> int:
        """What these rows hold and will take, and room for the history of each partner that waits for its turn.

        A smaller batch costs far less than reading that history anew at every turn. It gets half as much again as
        it needs, since the histories of trials that have just ended or been sent back are evicted later than it.
        """
        own = self._tree.pinned + sum(trail.wanted for trail in trails)
        seats = Counter(trail.row.priority for trail in trails)
        awaited = sum(len(trail.tokens) for trail in trails if trail.row.paired and seats[trail.row.priority] == 1)
        return own + int(1.5 * own * awaited) // sum(len(trail.tokens) for trail in trails)

    def _send_back(self, trail: RowTokens) -> None:
        self._tree.release(trail.nodes)
        trail.nodes, trail.slots = [], []
        heapq.heappush(self._waiting, trail)

    def _reuse(self, trail: RowTokens) -> None:
        self._extend(trail, 0)

    def _extend(self, trail: RowTokens, budget: int) -> list[int]:
        """Walk the row down the tree. Return the indices of the tokens, `budget` at most, that are new."""
        row, nodes, new = trail.row, trail.nodes, list[int]()
        root = self._tree.root(row.steering.key if row.steering else "")
        for index in range(len(nodes), len(trail.tokens)):
            parent = nodes[trail.parents.get(index, index - 1)] if index else root
            token: int | str = trail.tokens[index]
            if row.watch and index == trail.trunk - 1:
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
            trail.slots.append(node.slot)
        return new

    def _read(self, reading: list[tuple[RowTokens, list[int]]]) -> None:
        steerings = list(dict.fromkeys(trail.row.steering for trail, _ in reading))
        pieces, watched = [], {}
        tokens, written, owners = list[int](), list[int](), list[int]()
        for trail, new in reading:
            pieces.append(trail.piece(new, len(tokens)))
            written += [trail.slots[index] for index in new]
            tokens += [trail.tokens[index] for index in new]
            owners += [steerings.index(trail.row.steering)] * len(new)
            trail.row.computed += len(new)
            if trail.row.watch and not trail.unread:
                watched[trail.row] = len(tokens) - 1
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

    def _answer(self, ready: list[RowTokens]) -> None:
        writing = [trail for trail in ready if not trail.row.branches and not trail.row.watch]
        for start in range(0, len(writing), _HEAD_ROWS):
            batch = writing[start : start + _HEAD_ROWS]
            tokens = sample(self._logits([trail.slots[-1] for trail in batch]), [trail.row for trail in batch])
            for trail, token in zip(batch, tokens, strict=True):
                trail.row.take(token)
                trail.tokens.append(token)
                trail.trunk += 1
        self._score([trail for trail in ready if trail.row.branches])

    def _score(self, trails: list[RowTokens]) -> None:
        asked: dict[int, dict[int, float]] = {}
        for trail in trails:
            for branch, chain in zip(trail.row.branches, trail.readings, strict=True):
                for token, index in zip(branch, chain, strict=True):
                    asked.setdefault(trail.slots[index], {})[token] = 0.0
        slots = list(asked)
        for start in range(0, len(slots), _HEAD_ROWS):
            batch = slots[start : start + _HEAD_ROWS]
            for slot, scores in zip(batch, self._logits(batch).log_softmax(-1), strict=True):
                asked[slot] = dict(zip(asked[slot], scores[list(asked[slot])].tolist(), strict=True))
        for trail in trails:
            trail.row.branch_scores = [
                sum(asked[trail.slots[index]][token] for token, index in zip(branch, chain, strict=True))
                for branch, chain in zip(trail.row.branches, trail.readings, strict=True)
            ]
            trail.row.finish_reason = "stop"
