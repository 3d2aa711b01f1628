"""Draw the next token for a whole batch, each row from its own seed."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from comity.models.local.rows import Row

_BLOCK = 256


def sample(logits: Tensor, rows: Sequence[Row]) -> list[int]:
    """One token a row, by the Gumbel-max trick in two stages: a block of the vocabulary, then a token in it.

    Two stages need hundreds of random numbers a row in place of one for every token. Unlike a search of
    the cumulative distribution, the result changes with rounding only on a near tie, so a row draws the
    same tokens in any batch. `logits` is used up, as a copy would cost more than the draw.
    """
    if short := -logits.shape[1] % _BLOCK:
        logits = torch.nn.functional.pad(logits, (0, short), value=-torch.inf)
    blocks = logits.shape[1] // _BLOCK
    noise = np.zeros((len(rows), blocks + _BLOCK), dtype=np.float32)
    for index, row in enumerate(rows):
        if len(row.generated) < row.min_tokens:
            logits[index, list(row.stops)] = -torch.inf
        if row.temperature > 0:
            noise[index] = np.random.default_rng([row.seed, len(row.generated)]).gumbel(size=noise.shape[1])
    gumbel = torch.from_numpy(noise).to(logits.device)
    temperature = logits.new_tensor([row.temperature or 1.0 for row in rows])
    greedy = torch.tensor([row.temperature == 0 for row in rows], device=logits.device)
    scaled = logits.div_(temperature[:, None]).view(len(rows), blocks, _BLOCK)
    peak = scaled.amax(-1).clamp_(min=torch.finfo(scaled.dtype).min)
    odds = scaled.sub_(peak[..., None]).exp_()
    mass = torch.where(greedy[:, None], peak, peak + odds.sum(-1).log_())
    block = (mass + gumbel[:, :blocks]).argmax(-1)
    within = (odds[torch.arange(len(rows)), block].log_() + gumbel[:, blocks:]).argmax(-1)
    tokens: list[int] = (block * _BLOCK + within).tolist()
    return tokens
