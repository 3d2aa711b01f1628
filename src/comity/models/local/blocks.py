"""The block of Llama and its kin on the processor, with what lies between its four products in compiled kernels."""

from typing import Any

import torch
from torch import Tensor

from comity.models.local import compiled
from comity.models.local.layouts import attention_kernels
from comity.models.local.plan import Plan
from comity.models.local.prepack import FusedPart

_KINDS = {"LlamaDecoderLayer", "MistralDecoderLayer", "Qwen2DecoderLayer", "Qwen3DecoderLayer"}


class FastBlock:
    """Stands in for the `forward` of a prepacked block that `fits`."""

    def __init__(self, block: Any) -> None:
        attention, mlp = block.self_attn, block.mlp
        self._layer, self._scale, self._width = attention.layer_idx, attention.scaling, attention.head_dim
        self._heads = attention.config.num_attention_heads, attention.config.num_key_value_heads
        self._norms = block.input_layernorm, block.post_attention_layernorm
        self._head_norms = (attention.q_norm, attention.k_norm) if hasattr(attention, "q_norm") else ()
        products = attention.q_proj.whole, attention.o_proj, mlp.gate_proj.whole, mlp.down_proj
        self._project, self._mix, self._widen, self._narrow = (product.forward for product in products)
        kernels = compiled.library("rows.c", block.input_layernorm.weight)
        assert kernels is not None
        self._kernels = kernels

    @staticmethod
    def fits(block: Any) -> bool:
        if type(block).__name__ not in _KINDS:
            return False
        config, parts = block.mlp.config, (block.self_attn.q_proj, block.mlp.gate_proj)
        return (
            config.hidden_act == "silu"
            and all(isinstance(part, FusedPart) for part in parts)
            and not (config.hidden_size % compiled.STEP or config.intermediate_size % compiled.STEP)
            and compiled.library("rows.c", block.input_layernorm.weight) is not None
        )

    def __call__(
        self, hidden: Tensor, *, position_embeddings: tuple[Tensor, Tensor], comity_plans: list[Plan], **_: Any
    ) -> Tensor:
        hidden = hidden[0].contiguous()
        attended = self._attend(self._normalised(hidden, 0), position_embeddings, comity_plans[self._layer])
        hidden = self._mix(attended).add_(hidden)
        both = self._widen(self._normalised(hidden, 1))
        gated = both.new_empty(len(both), both.shape[1] // 2)
        self._kernels("gate", both, gated, *gated.shape)
        output: Tensor = self._narrow(gated).add_(hidden)
        return output[None]

    def _normalised(self, hidden: Tensor, which: int) -> Tensor:
        norm, output, (count, width) = self._norms[which], torch.empty_like(hidden), hidden.shape
        self._kernels("normalise", hidden, norm.weight, output, count, width, 1, width, float(norm.variance_epsilon))
        return output

    def _attend(self, hidden: Tensor, angles: tuple[Tensor, Tensor], plan: Plan) -> Tensor:
        (heads, key_heads), width, count = self._heads, self._width, hidden.shape[0]
        projected = self._project(hidden).view(count, -1, width)
        for norm, part in zip(self._head_norms, (projected[:, :heads], projected[:, heads:-key_heads]), strict=False):
            sizes = count, part.stride(0), part.shape[1], width
            self._kernels("normalise", part, norm.weight, part, *sizes, float(norm.variance_epsilon))
        table = plan.cache.table(self._layer, (key_heads, 2 * width), projected)
        kernels = attention_kernels(table, heads, width)
        assert kernels is not None
        cosines, sines = (each.contiguous() for each in angles)
        kernels("rotate", projected, cosines, sines, table, plan.written(table.device), count, key_heads)
        layout = plan.layout(plan.method.windows[self._layer])
        return layout.attend(projected[:, :heads], table, self._scale, None).view(count, -1)
