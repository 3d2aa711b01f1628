"""Sample the next token for every row of a batch, each from its own seed."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from comity.models.local.engine.rows import BatchRow
from comity.models.local.transfer import Upload

_BLOCK = 256
# On a processor, each thread takes the logits of this many rows at a time, so that they stay in its cache.
_ROWS_A_THREAD = 4


class Draw:
    """Samples by the Gumbel-max trick in two stages: first a block of the vocabulary, then a token in that block.

    Two stages need only hundreds of random numbers a row. Unlike inverse-CDF sampling, rounding changes the result only
    on a near tie, so a row samples the same tokens in any batch.
    """

    def __init__(self, rows: Sequence[BatchRow], vocabulary: int, upload: Upload) -> None:
        noise = np.zeros((len(rows), -(-vocabulary // _BLOCK) + _BLOCK), dtype=np.float32)
        barred = []
        for index, row in enumerate(rows):
            if len(row.generated) < row.min_tokens:
                barred += [index * vocabulary + stop for stop in row.stops if stop < vocabulary]
            if row.temperature > 0:
                noise[index] = np.random.default_rng([row.seed, len(row.generated)]).gumbel(size=noise.shape[1])
        self._noise, self._barred = upload.add(noise, np.float32), upload.add(barred)
        self._temperatures = upload.add([row.temperature for row in rows], np.float32)

    def tokens(self, logits: Tensor) -> Tensor:
        """This overwrites `logits`, since a copy would cost more than the sampling."""
        noise, temperatures = self._noise(logits.device), self._temperatures(logits.device)
        logits = logits.contiguous()
        logits.view(-1).index_fill_(0, self._barred(logits.device), -torch.inf)
        blocks = _in_blocks(logits)
        block = (_masses(blocks, temperatures) + noise[:, :-_BLOCK]).argmax(-1)
        chosen = blocks[torch.arange(len(block), device=block.device), block]
        _, below = _peak_and_below(chosen, temperatures[:, None])
        return block * _BLOCK + (below + noise[:, -_BLOCK:]).argmax(-1)


def log_total(logits: Tensor) -> Tensor:
    """The log-sum-exp of each row's logits."""
    return _masses(_in_blocks(logits), logits.new_ones(len(logits), dtype=torch.float32)).logsumexp(-1)


def _in_blocks(logits: Tensor) -> Tensor:
    if short := -logits.shape[1] % _BLOCK:
        logits = torch.nn.functional.pad(logits, (0, short), value=-torch.inf)
    return logits.contiguous().view(len(logits), -1, _BLOCK)


def _masses(blocks: Tensor, temperatures: Tensor) -> Tensor:
    """The log-sum-exp of each block at its row's temperature, or the largest logit at temperature 0."""
    rows, masses = _ROWS_A_THREAD * torch.get_num_threads() if blocks.is_cpu else len(blocks), []
    for part, heat in zip(torch.split(blocks, rows), torch.split(temperatures[:, None, None], rows), strict=True):
        peak, below = _peak_and_below(part, heat)
        masses.append(torch.where(heat > 0, peak / heat + below.exp_().sum(-1, keepdim=True).log_(), peak))
    return torch.cat(masses)[..., 0]


def _peak_and_below(logits: Tensor, temperatures: Tensor) -> tuple[Tensor, Tensor]:
    """The largest logit along the last axis, and how far each is below it at its temperature."""
    peak, below = logits.amax(-1, keepdim=True).float(), logits.to(torch.float32, copy=True)
    return peak, below.sub_(peak.clamp(min=torch.finfo(torch.float32).min)).div_(temperatures + (temperatures == 0))
