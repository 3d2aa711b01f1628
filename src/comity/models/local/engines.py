"""Choose the engine for a model, by checking the packed one against the model's own forward pass."""

import logging
from typing import Any

import numpy as np
import torch

from comity.core.errors import ComityError
from comity.core.requests import Steering
from comity.models.local import attention, hardware, int8
from comity.models.local.blocks import FastBlock
from comity.models.local.layouts import Fused, InPlace, Layout, Plain, Unfit
from comity.models.local.memory import Limits, budget
from comity.models.local.network import Network
from comity.models.local.packed import PackedEngine
from comity.models.local.padded import PaddedEngine
from comity.models.local.plan import Method
from comity.models.local.prepack import prepack
from comity.models.local.rows import Engine, Row

log = logging.getLogger("comity")

_PROBING = Limits(slots=64, rows=8, step_tokens=64)
# These turn a token by its position alone. Others follow the longest position in the batch, or are unknown.
_STEADY_ROPES = {"default", "linear", "llama3", "yarn", "proportional"}


def start_engine(model: Any, cache_gb: float | None = None, quantize: str | None = None) -> Engine:
    network = Network(model)
    on_processor = all(device.type == "cpu" for device in network.devices)
    if quantize and (not on_processor or _has_experts(network)):
        why = "has experts" if on_processor else f"is on {network.device}"
        raise ComityError(f'`quantize = "int8"` is for dense models on a processor, and this one {why}.')
    packer = int8.packer(model.dtype) if quantize else None
    own_attention = model.config._attn_implementation
    if getattr(network.config, "attn_logit_softcapping", None):
        # Of transformers' own attention functions, only this one applies the cap.
        model.set_attn_implementation(own_attention := "eager")
    plain = PaddedEngine(network, _PROBING, _steady_length(network))
    expected = _probe(plain)
    try:
        engine = _packed_engine(network, expected)
    except Unfit as unfit:
        model.set_attn_implementation(own_attention)
        log.warning(
            "The fast attention does not fit %s (%s), so it runs in plain padded batches with no prefix reuse. "
            "Results are the same, and slower to come.",
            *(type(model).__name__, unfit),
        )
        if packer:
            prepack(model, packer)
        budget.admit(plain, _padded_token_bytes(network), cache_gb)
        return plain
    token_bytes = engine.cache.token_bytes
    if on_processor and not _has_experts(network):
        prepack(model, packer)
        if engine.method.layout is InPlace and all(map(FastBlock.fits, network.blocks)):
            _speed_up_blocks(network, engine.method, exact=not quantize)
    engine = PackedEngine(network, _PROBING, engine.method)
    budget.admit(engine, token_bytes, cache_gb)
    return engine


def _packed_engine(network: Network, expected: torch.Tensor) -> PackedEngine:
    """The first way of running packed steps that gives the model's own answers."""
    if unsteady := _unsteady_ropes(network):
        raise Unfit(f"its rotary embedding is `{unsteady[0]['rope_type']}`")
    attention.register()
    fastest: type[Layout] = InPlace if network.device.type == "cpu" else Fused
    for method in (Method(layout, shares) for layout in (fastest, Plain) for shares in (True, False)):
        engine = PackedEngine(network, _PROBING, method)
        try:
            network.model.set_attn_implementation(attention.NAME)
            if _agree(_probe(engine), expected, network) and _sees_every_mask(network, method):
                return engine
            unfit = Unfit("it gives other answers")
        except Exception as error:
            if hardware.is_out_of_memory(error):
                raise
            unfit = Unfit(error if isinstance(error, Unfit) else f"it raises {type(error).__name__}")
        log.debug("%s: %s", method, unfit)
    raise unfit


def _speed_up_blocks(network: Network, method: Method, exact: bool) -> None:
    own, expected = network.forwards, _probe(PackedEngine(network, _PROBING, method))
    network.forwards = [FastBlock(block) for block in network.blocks]
    try:
        found = _probe(PackedEngine(network, _PROBING, method))
        if exact and network.model.dtype == torch.float32:
            if _agree(found, expected, network):
                return
        # Rounding alone can move one unlikely token's score by over 5%. A block of another kind moves them all.
        elif (found / expected - 1).abs().mean() < 0.05:
            return
    except TypeError:
        pass
    log.warning("This version of transformers computes its blocks in another way, so its own slower code is used.")
    network.forwards = own


def _probe(engine: PackedEngine | PaddedEngine) -> torch.Tensor:
    """Score rows together: state that leaks between rows shows in the second, and between blocks in the third."""
    network = engine.network
    nudge = Steering("probe", {(len(network.blocks) - 1) // 2: np.zeros(network.config.hidden_size, np.float32)})
    asked = (([5, 6, 7, 8], None, 4), ([9, 4, 7], None, 6), ([5, 6, 7, 3], nudge, 4))
    rows = [Row(prompt, steering, branches=((first, 9), (8, 3))) for prompt, steering, first in asked]
    for row in rows:
        engine.add(row)
    while engine.busy:
        engine.step()
    return torch.tensor([row.branch_scores for row in rows])


def _agree(found: torch.Tensor, expected: torch.Tensor, network: Network) -> bool:
    return torch.allclose(found, expected, rtol=1e-4 if network.model.dtype == torch.float32 else 0.05, atol=0)


def _sees_every_mask(network: Network, method: Method) -> bool:
    """A short probe cannot reveal a long window that the model puts only in its own mask."""
    config = network.config
    kinds = getattr(config, "layer_types", None) or (
        ["sliding_attention" if getattr(config, "sliding_window", None) else "full_attention"] * len(network.blocks)
    )
    seen = {layer: "sliding_attention" if window else "full_attention" for layer, window in method.windows.items()}
    return seen == dict(enumerate(kinds))


def _unsteady_ropes(network: Network) -> list[dict[str, Any]]:
    """A model has one setting for its rotary embedding, or one for each kind of layer."""
    settings = getattr(network.config, "rope_parameters", None) or {}
    ropes = [settings, *(each for each in settings.values() if isinstance(each, dict))]
    return [rope for rope in ropes if rope.get("rope_type", "default") not in _STEADY_ROPES]


def _steady_length(network: Network) -> float:
    """Up to this many tokens, the rotary embedding is the same for a batch of any length."""

    def length(rope: dict[str, Any]) -> int:
        known = {"longrope": rope.get("original_max_position_embeddings"), "dynamic": context}
        return known.get(rope["rope_type"]) or 0

    context = getattr(network.config, "max_position_embeddings", 0)
    return min(map(length, _unsteady_ropes(network)), default=float("inf"))


def _padded_token_bytes(network: Network) -> int:
    """A token's keys and values, and its logits or a block's inner states, of which a batch holds one at a time."""
    config = network.config
    heads = getattr(config, "num_attention_heads", 1)
    shared = (getattr(config, "num_key_value_heads", None) or heads) / heads
    numbers = 2 * len(network.blocks) * shared * config.hidden_size + max(network.vocabulary, 16 * config.hidden_size)
    return int(numbers * network.model.dtype.itemsize)


def _has_experts(network: Network) -> bool:
    """Routers of experts read linear weights directly, so those must keep their layout."""
    return any("expert" in name for name, _ in network.blocks.named_modules())
