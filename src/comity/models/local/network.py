"""A transformers model with steering hooks on its blocks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from comity.core.errors import ComityError
from comity.core.requests import Steering


class Network:
    """Adds each row's offsets to the blocks' outputs, and records those outputs where asked."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.config = model.config.get_text_config()
        self.device: torch.device = model.get_input_embeddings().weight.device
        self.blocks = _blocks_of(model, self.config.num_hidden_layers)
        self.weight_bytes = sum(weight.nbytes for weight in model.parameters())
        self.devices = {weight.device for weight in model.parameters()}
        self._offsets: dict[int, Tensor] = {}
        self._owners = torch.empty(0)
        self._watched: tuple[list[int], list[int]] | None = None
        self._seen: list[Tensor] = []
        for layer, block in enumerate(self.blocks):
            block.register_forward_hook(partial(self._after_block, layer))

    @contextmanager
    def steered(
        self, steerings: Sequence[Steering | None], owners: Tensor, watched: tuple[list[int], list[int]] | None = None
    ) -> Iterator[list[Tensor]]:
        """Within this, position `[i, j]` of the input gets `steerings[owners[i, j]]`.

        The list that it gives fills with each block's output at the `watched` (row, column) positions.
        """
        layers = {layer for steering in steerings if steering for layer in steering.offsets}
        for layer in layers:
            table = torch.zeros(len(steerings), self.config.hidden_size)
            for index, steering in enumerate(steerings):
                if steering and layer in steering.offsets:
                    table[index] = torch.tensor(steering.offsets[layer])
            self._offsets[layer] = table
        self._owners, self._watched, self._seen = owners, watched, []
        try:
            yield self._seen
        finally:
            self._offsets, self._watched = {}, None

    def logits(self, hidden: Tensor) -> Tensor:
        """The model's head, for final hidden states."""
        logits: Tensor = self.model.get_output_embeddings()(hidden).float()
        if cap := getattr(self.config, "final_logit_softcapping", None):
            logits = torch.tanh(logits / cap) * cap
        scale = (getattr(self.config, "logit_scale", 1) or 1) / (getattr(self.config, "logits_scaling", 1) or 1)
        return logits if scale == 1 else logits * scale

    def _after_block(self, layer: int, _block: nn.Module, _inputs: Any, output: Any) -> Any:
        # A block returns a tensor or a tuple, by architecture and version.
        hidden = output[0] if isinstance(output, tuple) else output
        if layer in self._offsets:
            hidden = hidden + self._offsets[layer].to(hidden)[self._owners.to(hidden.device)]
        if self._watched:
            self._seen.append(hidden[self._watched].float().cpu())
        return (hidden, *output[1:]) if isinstance(output, tuple) else hidden


def _blocks_of(model: nn.Module, depth: int) -> nn.ModuleList:
    decoder: nn.Module = model.get_decoder()  # type: ignore[operator]
    for module in decoder.modules():
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            return module
    raise ComityError(f"{type(model).__name__} has no list of {depth} blocks, so it cannot be steered.")
