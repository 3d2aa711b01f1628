"""Choose the engine for a model, by checking the packed one against the model's own forward pass."""

import logging
from typing import Any

import torch

from comity.models.local import attention, hardware
from comity.models.local.kv_cache import KVCache
from comity.models.local.network import Network
from comity.models.local.packed import PackedEngine
from comity.models.local.padded import PaddedEngine
from comity.models.local.prepack import prepack
from comity.models.local.rows import Engine, Row

log = logging.getLogger("comity")


def start_engine(model: Any, cache_gb: float | None = None, quantize: str | None = None) -> Engine:
    network = Network(model)
    own_attention = model.config._attn_implementation
    if getattr(network.config, "attn_logit_softcapping", None):
        # Of transformers' own attention functions, only this one applies the cap.
        model.set_attn_implementation(own_attention := "eager")
    expected = _probe(PaddedEngine(network))
    trial = PackedEngine(network, hardware.Limits(slots=64, rows=4, step_tokens=64))
    attention.register()
    try:
        model.set_attn_implementation(attention.NAME)
        fits = _agree(_probe(trial), expected, model.dtype) and _sees_every_mask(network, trial.pool)
    except Exception:
        fits = False
    if not fits:
        model.set_attn_implementation(own_attention)
        log.warning(
            "The fast attention does not fit %s, so it runs in plain padded batches with no prefix reuse. "
            "Results are the same, and slower to come.",
            type(model).__name__,
        )
        return PaddedEngine(network)
    if all(device.type == "cpu" for device in network.devices) and not _has_experts(network):
        prepack(model)
    token_bytes = trial.pool.token_bytes + network.config.hidden_size * model.dtype.itemsize
    return PackedEngine(network, hardware.limits(network.devices, network.weight_bytes, token_bytes, cache_gb))


def _probe(engine: Engine) -> torch.Tensor:
    """Score two unrelated rows together: any state that leaks between packed rows shows in the second."""
    rows = [Row(prompt, branches=((first, 9), (8, 3))) for prompt, first in (([5, 6, 7, 8], 4), ([9, 4, 7], 6))]
    for row in rows:
        engine.add(row)
    while engine.busy:
        engine.step()
    return torch.tensor([row.branch_scores for row in rows])


def _agree(found: torch.Tensor, expected: torch.Tensor, dtype: torch.dtype) -> bool:
    return torch.allclose(found, expected, rtol=1e-4 if dtype == torch.float32 else 0.05, atol=0)


def _sees_every_mask(network: Network, pool: KVCache) -> bool:
    """A short probe cannot reveal a long window that the model puts only in its own mask."""
    config = network.config
    kinds = set(getattr(config, "layer_types", None) or ())
    windowed = "sliding_attention" in kinds or (not kinds and getattr(config, "sliding_window", None))
    # These rotary embeddings change with the longest position in the batch, so rows would affect each other.
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    return (
        len(pool.layers) == len(network.blocks)
        and kinds <= {"full_attention", "sliding_attention"}
        and (not windowed or any(pool.windows))
        and rope not in ("dynamic", "longrope")
    )


def _has_experts(network: Network) -> bool:
    """Routers of experts read linear weights directly, so those must keep their layout."""
    return any("expert" in name for name, _ in network.blocks.named_modules())
