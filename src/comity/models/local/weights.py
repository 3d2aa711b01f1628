"""Load a checkpoint's weights into a transformers model."""

from pathlib import Path
from typing import Any

import torch

from comity.core.errors import ComityError
from comity.core.requests import Checkpoint
from comity.models.local import hardware


def load_weights(folder: Path, checkpoint: Checkpoint) -> Any:
    from transformers import AutoModelForCausalLM, GenerationConfig, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    device = hardware.pick_device(checkpoint.device)
    try:
        model = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=getattr(torch, checkpoint.dtype),
            # "auto" spreads a model that is too large for one GPU over all of them.
            device_map="auto" if device == "cuda" else device,
            use_safetensors=True,
            trust_remote_code=False,
        )
    except Exception as error:
        raise ComityError(f"{checkpoint.id} could not be loaded: {error}") from error
    # Keep only the end tokens, or the model's own sampling settings would slip into the padded path.
    model.generation_config = GenerationConfig(eos_token_id=model.generation_config.eos_token_id)
    return model.eval().requires_grad_(False)
