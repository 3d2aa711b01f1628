"""What attention needs to know of one step: where new keys and values go, and how each token's context is laid out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from comity.models.local.kv_cache import KVCache
from comity.models.local.layouts import Layout, Plain
from comity.models.local.spans import Context, spans_of
from comity.models.local.transfer import Upload


@dataclass
class Method:
    """How a model is run in packed steps. `windows` has each layer's sliding window, as its attention last gave it."""

    layout: type[Layout] = Plain
    shares_blocks: bool = True
    windows: dict[int, int | None] = field(default_factory=dict)


class Plan:
    """`written` has the new tokens' own slots."""

    def __init__(
        self,
        cache: KVCache,
        method: Method,
        contexts: Sequence[Context],
        written: Sequence[int],
        upload: Upload,
        device: torch.device,
    ) -> None:
        self.cache, self.method, self.written = cache, method, upload.add(written)
        self._contexts, self._upload, self._device = contexts, upload, device
        self._layouts: dict[int | None, Layout] = {}
        # What blocks.py makes once a step, for all its blocks.
        self.scratch: Any = None
        # Made now, so that they travel with the rest of the step.
        for window in set(method.windows.values()):
            self.layout(window)

    def layout(self, window: int | None) -> Layout:
        if window not in self._layouts:
            spans = spans_of(self._contexts, window)
            self._layouts[window] = self.method.layout(spans, window, self._upload, self._device)
        return self._layouts[window]
