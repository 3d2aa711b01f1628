"""What this machine offers: a device, a dtype, and room for the batch and the cache."""

from dataclasses import dataclass

import psutil
import torch

from comity.core.errors import ComityError

_GB = 2**30


@dataclass(frozen=True)
class Limits:
    """The most that the engine holds: tokens in its cache, and rows and new tokens in one step.

    `reserve` is the share of the cache that stays untouched until a large batch needs it.
    """

    slots: int
    rows: int
    step_tokens: int
    reserve: float = 0.0


def pick_device(asked: str | None) -> str:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if asked is None:
        return next(kind for kind, there in present.items() if there)
    if not present.get(asked.partition(":")[0]):
        here = ", ".join(kind for kind, there in present.items() if there)
        raise ComityError(f'device "{asked}" is not available to torch on this machine, which has: {here}.')
    return asked


def best_dtype(device: str) -> str:
    """bfloat16 where the hardware computes in it; emulated, it is several times slower than float32."""
    if device.startswith("cuda"):
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device == "mps":
        native = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bfloat16" if native else "float32"


def limits(devices: set[torch.device], weight_bytes: int, token_bytes: int, cache_gb: float | None) -> Limits:
    """Size the cache and the batch from the memory that is free once the weights are loaded."""
    gpus = [device for device in devices if device.type == "cuda"]
    if gpus:
        free = min(torch.cuda.mem_get_info(gpu)[0] for gpu in gpus)
        room = 0.7 * free * len(gpus)
        step_tokens = min(8192, max(256, free // 2**21))
    else:
        # Main memory is shared with everything else, and past a hundred rows a processor gains little.
        room = min(max(2.5 * _GB, weight_bytes), psutil.virtual_memory().available / 2)
        step_tokens = 384
    slots = int((cache_gb * _GB if cache_gb else room) // token_bytes)
    reserve = 0.0 if gpus or cache_gb else 0.6
    return Limits(max(64, min(slots, 2**21)), min(step_tokens, 1024), step_tokens, reserve)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    words = str(error).lower()
    return isinstance(error, RuntimeError) and ("out of memory" in words or "allocate memory" in words)
