"""CPU kernels for linear layers, which pack a weight once rather than at every matrix product."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

import torch
from torch import Tensor

from comity.models.local import hardware
from comity.models.local.cpu import compiled

Product = Callable[[Tensor], Tensor]
Packer = Callable[[Tensor, Tensor | None], Product]
"""Takes a linear layer's weight and bias, and returns a function that computes the layer."""


def onednn(weight: Tensor, bias: Tensor | None) -> Product:
    """Up to three times as fast as a plain layer on small batches."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 128)
    return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs, packed, bias, "none", [], "")


def mkl(weight: Tensor, bias: Tensor | None) -> Product:
    """In float32, a tenth to a fifth faster than oneDNN on Intel's processors, and no faster on AMD's."""
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, 384)
    # The packing suits any batch size. Told that the size matches, torch reads only the unpacked weight's shape.
    shape = weight.new_zeros(1, 1).expand(weight.shape)
    return lambda inputs: torch.ops.mkl._mkl_linear(inputs, packed, shape, bias, inputs.numel() // inputs.shape[-1])


def panels(weight: Tensor, bias: Tensor | None) -> Product:
    """Our kernel for x86. It prefetches weights, so on small batches it is up to 1.5 times as fast as oneDNN."""
    kernels, (width, depth) = compiled.library("products.c", weight), weight.shape
    if not kernels or width % panel_width() or depth % compiled.STEP:
        return _best_in_torch(weight.dtype)(weight, bias)
    return Panels(kernels, weight, bias)


def panel_width() -> int:
    return 64 if compiled.has("AVX512BW") else 16


def in_panels(weight: Tensor) -> Tensor:
    """The weight as 32-bit words, shaped `[panels, words of an input row, outputs of a panel]`."""
    words = weight.contiguous().view(torch.int32).view(len(weight) // panel_width(), panel_width(), -1).mT
    return hardware.allocate(words.shape, words).copy_(words)


class Panels:
    def __init__(self, kernels: compiled.Library, weight: Tensor, bias: Tensor | None) -> None:
        self._kernels, self._dtype, self.bias, (self._width, self._depth) = kernels, weight.dtype, bias, weight.shape
        self.packed = in_panels(weight)

    def __call__(self, inputs: Tensor) -> Tensor:
        if (given := (inputs.shape[-1], inputs.dtype)) != (self._depth, self._dtype):
            raise RuntimeError(f"a layer for {self._depth, self._dtype} was given {given}")
        outputs, words = inputs.new_empty(*inputs.shape[:-1], self._width), self.packed.shape[1]
        if rows := inputs.numel() // self._depth:
            self._kernels("linear", inputs.contiguous(), self.packed, self.bias, outputs, rows, words, self._width)
        return outputs


def _cpu_name() -> str:
    return str(torch.cpu.get_capabilities().get("cpu_name", "")) if hasattr(torch.cpu, "get_capabilities") else ""


@cache
def best_packer(dtype: torch.dtype) -> Packer | None:
    """The fastest packer that matches a plain linear layer. The check is needed because torch's are private APIs."""
    # oneDNN has matrix instructions (AMX) for bfloat16 on some processors, and our kernel does not.
    ours = compiled.has("AVX2") and (dtype == torch.float32 or not torch.cpu._is_amx_tile_supported())
    packers = [panels, _best_in_torch(dtype)] if ours else [_best_in_torch(dtype)]
    return next((packer for packer in packers if works(packer, dtype)), None)


@cache
def _best_in_torch(dtype: torch.dtype) -> Packer:
    return mkl if "Intel" in _cpu_name() and dtype == torch.float32 and works(mkl, dtype) else onednn


def works(packer: Packer, dtype: torch.dtype, tolerance: float = 0.02) -> bool:
    """Whether the kernel exists, and its error is within `tolerance` of the outputs' mean norm."""
    generator = torch.Generator().manual_seed(0)
    weight, bias, inputs = (torch.randn(size, generator=generator).to(dtype) for size in ((128, 64), (128,), (400, 64)))
    with suppress(AttributeError, RuntimeError):
        product, plain = packer(weight, bias), torch.nn.functional.linear(inputs.float(), weight.float(), bias.float())
        errors = [(product(inputs[:rows]) - plain[:rows]).norm(dim=1).max() for rows in (1, 50, 400)]
        return all(error < tolerance * plain.norm(dim=1).mean() for error in errors)
    return False
