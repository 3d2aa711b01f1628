"""Attention for a packed batch, over a pool of keys and values that rows share.

All new tokens of a step lie in one sequence, with no padding. transformers' own blocks run on it, and
call `attend`, which writes the new keys and values to their slots and reads each row's context back.
"""

from typing import Any

import torch
from torch import Tensor

from comity.models.local.plan import Plan

NAME = "comity_packed"


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    comity_plan: Plan,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """An attention function for transformers. Tensors come as `[1, heads, tokens, width]`."""
    pool, (heads, tokens, width) = comity_plan.pool, key.shape[1:]
    pool.windows.add(sliding_window)
    pool.write(module.layer_idx, comity_plan.written, torch.cat([key[0].transpose(0, 1), value[0].transpose(0, 1)], -1))
    # Query heads are folded onto their key-value head, so that keys and values are never repeated.
    query = torch.unflatten(query[0], 0, (heads, -1)).transpose(1, 2).contiguous()
    fold = query.shape[2]
    layout = comity_plan.layout(key.device, fold, sliding_window)
    parts = []
    for asking, slots, mask in layout.buckets:
        asked = query.index_select(1, asking).view(heads, len(mask), -1, width).transpose(0, 1)
        known = torch.unflatten(pool.read(module.layer_idx, slots), 0, (len(mask), -1)).transpose(1, 2)
        parts.append(_weigh(asked, known[..., :width], known[..., width:], mask, scaling or width**-0.5, softcap))
    # Both as `[results, fold, heads, ...]`.
    mixed, mass = (
        torch.unflatten(torch.cat([part.transpose(1, 2).flatten(0, 1) for part in kind]), 0, (-1, fold))
        for kind in zip(*parts, strict=True)
    )
    output = mixed.index_select(0, layout.own)
    if len(layout.sharing):
        # A softmax over two pieces is the two pieces' own, weighed by their masses.
        own = layout.own[layout.sharing]
        weight = (mass.index_select(0, layout.shared) - mass.index_select(0, own)).sigmoid_()[..., None]
        merged = mixed.index_select(0, own).float().lerp_(mixed.index_select(0, layout.shared).float(), weight)
        output.index_copy_(0, layout.sharing, merged.to(output.dtype))
    return output.transpose(1, 2).reshape(1, tokens, heads * fold, -1), None


def _weigh(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float, softcap: float | None
) -> tuple[Tensor, Tensor]:
    """Attention over one piece of a context, and the logarithm of its softmax's denominator."""
    if query.device.type == "cpu" and not softcap and keys.shape == values.shape:
        fused = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
        both: tuple[Tensor, Tensor] = fused(query, keys, values, attn_mask=mask, scale=scale)
        return both
    scores = (query * scale @ keys.mT).float()
    if softcap:
        scores = torch.tanh(scores / softcap) * softcap
    scores += mask
    return scores.softmax(-1).to(values.dtype) @ values, scores.logsumexp(-1)


def register() -> None:
    from transformers import AttentionInterface, AttentionMaskInterface

    AttentionInterface.register(NAME, attend)
    AttentionMaskInterface.register(NAME, lambda *_, **__: None)
