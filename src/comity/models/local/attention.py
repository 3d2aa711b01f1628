"""Attention for a packed batch, over a cache of keys and values that rows share.

All new tokens of a step lie in one sequence, with no padding. transformers' own blocks run on it, and
call `attend`, which writes the new keys and values to their slots and attends to each row's context.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from comity.models.local.layouts import Unfit
from comity.models.local.plan import Plan

NAME = "comity_packed"
# transformers passes these on to every attention function, and they do not bear on its result.
_BYSTANDERS = frozenset(
    {"position_ids", "cache_position", "use_cache", "return_dict"}
    | {"output_attentions", "output_hidden_states", "output_router_logits"}
)


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    comity_plans: Sequence[Plan],
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    dropout: float = 0.0,
    is_causal: bool | None = True,
    **others: Any,
) -> tuple[Tensor, None]:
    """An attention function for transformers. Tensors come as `[1, heads, tokens, width]`, and plans by layer."""
    others |= {"attention_mask": attention_mask, "dropout": dropout or None, "is_causal": is_causal is False or None}
    if unknown := [name for name, given in others.items() if given is not None and name not in _BYSTANDERS]:
        raise Unfit(f"its attention takes `{unknown[0]}`")
    plan = comity_plans[module.layer_idx]
    plan.method.windows[module.layer_idx] = sliding_window
    entries = torch.cat([key[0].transpose(0, 1), value[0].transpose(0, 1)], -1)
    table = plan.cache.write(module.layer_idx, plan.written(key.device), entries)
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    return plan.layout(sliding_window).attend(query[0].transpose(0, 1), table, scale, softcap)[None], None


def register() -> None:
    """With no mask function under the same name, transformers builds no mask, and so waits for no device."""
    from transformers import AttentionInterface

    AttentionInterface.register(NAME, attend)
