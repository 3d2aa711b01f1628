"""Linear layers in 8-bit integers, on oneDNN's kernel: a scale for each output's weights, and one for each token.

A few of a token's numbers are hundreds of times the rest, and would leave those no levels. So inputs and weights are
both turned by a Hadamard matrix first, which spreads such numbers over their neighbours and keeps the product.
"""

import math
from functools import cache, partial

import torch
from torch import Tensor

from comity.core.errors import ComityError
from comity.models.local import compiled
from comity.models.local.kernels import Packer, Product, works

_LONGEST_TURN = 512


@cache
def packer(dtype: torch.dtype) -> Packer:
    """Without VNNI, x86 sums pairs of products in 16 bits, which overflow unless the weights give up a bit."""
    for levels in (127, 63):
        if works(found := partial(_packed, levels), dtype, tolerance=0.05):
            return found
    raise ComityError(f'This build of torch has no 8-bit products for {dtype} here. Take `quantize = "int8"` out.')


def _packed(levels: int, weight: Tensor, bias: Tensor | None) -> Product:
    size = math.gcd(weight.shape[1], _LONGEST_TURN)
    turned = _turned(weight, size)
    steps = turned.abs().amax(1).clamp_(min=1e-30) / levels
    packed = torch.ops.onednn.qlinear_prepack(turned.div_(steps[:, None]).round_().to(torch.int8), None)
    # Turning both sides multiplies their product by `size`.
    steps, zeros = steps / size, torch.zeros(len(steps), dtype=torch.long)

    def product(inputs: Tensor) -> Tensor:
        whole, scales = rounded(inputs.reshape(-1, inputs.shape[-1]).contiguous(), size)
        arguments = (whole, 1.0, 128, packed, steps, zeros, None, 1.0, 0, inputs.dtype)
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(*arguments, "none", [], "").mul_(scales.to(inputs.dtype))
        return (outputs if bias is None else outputs.add_(bias)).view(*inputs.shape[:-1], -1)

    return product


def rounded(inputs: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Each row, turned in stretches of `size`, as bytes around 128, and the worth of one step."""
    if not size % compiled.STEP and (kernels := compiled.library("rows.c", inputs)):
        whole = torch.empty_like(inputs, dtype=torch.uint8)
        scales = inputs.new_empty(inputs.shape[0], 1, dtype=torch.float32)
        kernels("round_to_bytes", inputs, whole, scales, *inputs.shape, size)
        return whole, scales
    turned = _turned(inputs, size)
    scales = turned.abs().amax(1, keepdim=True).clamp_(min=1e-30) / 127
    return turned.div_(scales).add_(128.5).to(torch.uint8), scales


def _turned(rows: Tensor, size: int) -> Tensor:
    return (rows.float().reshape(-1, size) @ _hadamard(size)).view(rows.shape)


@cache
def _hadamard(size: int) -> Tensor:
    return torch.ones(1, 1) if size == 1 else torch.kron(torch.tensor([[1.0, 1], [1, -1]]), _hadamard(size // 2))
