"""The plain engine: padded batches through a model's own attention and cache, with no prefix reuse.

It serves the architectures that the packed engine does not reproduce.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from comity.models.local import hardware
from comity.models.local.network import Network
from comity.models.local.rows import Row
from comity.models.local.sampling import sample


class PaddedEngine:
    def __init__(self, network: Network, rows: int = 16) -> None:
        self.network = network
        self._rows = rows
        self._waiting: list[Row] = []

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def add(self, row: Row) -> None:
        self._waiting.append(row)

    def abort(self, row: Row) -> None:
        if row in self._waiting:
            self._waiting.remove(row)

    @torch.inference_mode()
    def step(self) -> list[Row]:
        batch = sorted(self._waiting, key=lambda row: row.priority)[: self._rows]
        try:
            if watched := [row for row in batch if row.watch]:
                self._watch(watched)
            elif scored := [row for row in batch if row.branches]:
                self._score(scored)
            elif batch:
                self._generate(batch)
        except Exception as error:
            if not hardware.is_out_of_memory(error) or self._rows == 1:
                raise
            self._rows //= 2
        self._waiting = [row for row in self._waiting if not row.finish_reason]
        return [row for row in batch if row.finish_reason]

    def _pad(self, sequences: Sequence[list[int]], *, left: bool) -> dict[str, Tensor]:
        width = max(map(len, sequences))
        tokens = torch.zeros(len(sequences), width, dtype=torch.long)
        mask = torch.zeros_like(tokens)
        for index, sequence in enumerate(sequences):
            where = slice(width - len(sequence), None) if left else slice(len(sequence))
            tokens[index, where] = torch.tensor(sequence)
            mask[index, where] = 1
        return {"input_ids": tokens.to(self.network.device), "attention_mask": mask.to(self.network.device)}

    def _watch(self, rows: list[Row]) -> None:
        last = (list(range(len(rows))), [len(row.prompt) - 1 for row in rows])
        with self.network.steered([row.steering for row in rows], _each(rows), last) as seen:
            self.network.model.get_decoder()(**self._pad([row.prompt for row in rows], left=False))
        for index, row in enumerate(rows):
            row.activations = torch.stack([layer[index] for layer in seen]).numpy()
            row.computed, row.finish_reason = len(row.prompt), "stop"

    def _score(self, rows: list[Row]) -> None:
        pairs = [(row, branch) for row in rows for branch in row.branches]
        scores: dict[Row, list[float]] = {row: [] for row in rows}
        for start in range(0, len(pairs), self._rows):
            batch = pairs[start : start + self._rows]
            inputs = self._pad([[*row.prompt, *branch] for row, branch in batch], left=False)
            with self.network.steered([row.steering for row, _ in batch], _each(batch)):
                logits = self.network.model(**inputs, use_cache=False).logits
            for index, (row, branch) in enumerate(batch):
                read = logits[index, len(row.prompt) - 1 :][: len(branch)].float().log_softmax(-1)
                scores[row].append(read[range(len(branch)), list(branch)].sum().item())
        for row in rows:
            row.branch_scores, row.computed, row.finish_reason = scores[row], len(row.prompt), "stop"

    def _generate(self, rows: list[Row]) -> None:
        def choose(_tokens: Tensor, logits: Tensor) -> Tensor:
            """Sample as the packed engine does, and leave `generate` no other choice."""
            tokens = sample(logits.float(), rows)
            for row, token in zip(rows, tokens, strict=True):
                if not row.finish_reason:
                    row.take(token)
                    row.computed = len(row.prompt) + len(row.generated)
            forced = torch.full_like(logits, -torch.inf)
            forced[range(len(rows)), tokens] = 0
            return forced

        def finished(tokens: Tensor, _logits: Tensor, **_: object) -> Tensor:
            return torch.tensor([bool(row.finish_reason) for row in rows], device=tokens.device)

        with self.network.steered([row.steering for row in rows], _each(rows)):
            self.network.model.generate(
                **self._pad([row.prompt + row.generated for row in rows], left=True),
                do_sample=False,
                max_new_tokens=max(row.max_tokens for row in rows),
                logits_processor=[choose],
                stopping_criteria=[finished],
                pad_token_id=0,
            )


def _each(rows: Sequence[object]) -> Tensor:
    return torch.arange(len(rows))[:, None]
