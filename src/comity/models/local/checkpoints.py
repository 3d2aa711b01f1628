"""Find a local model: its exact revision, its shape, and the device and dtype that it will use."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from comity.core.errors import ComityError, require
from comity.core.keys import digest, file_digest
from comity.core.requests import Checkpoint

_SETTINGS = ["*.json", "*.jinja", "*.txt", "*.model"]


def locate(
    name: str,
    revision: str | None = None,
    dtype: str | None = None,
    device: str | None = None,
    cache_gb: float | None = None,
    *,
    quantize: str | None = None,
    template_args: dict[str, Any] | None = None,
    adapter: str | None = None,
) -> Checkpoint:
    """Pin a hub name or a folder to one set of weights, without loading or downloading them."""
    require("local", "A local model", "torch", "transformers")
    from comity.models.local import hardware

    folder = Path(name)
    if folder.is_dir():
        if not any(folder.glob("*.safetensors")):
            raise ComityError(f"{name} holds no .safetensors weights, the only kind that Comity loads.")
        revision = folder_revision(folder)
    else:
        folder = _download(name, revision, weights=False)
        revision = folder.name
    config = _read_config(name, folder)
    depth = config.get("num_hidden_layers") or config.get("n_layer")
    width = config.get("hidden_size") or config.get("n_embd")
    if not depth or not width:
        raise ComityError(f"{name}: its config.json does not describe a causal language model.")
    dtype = dtype or hardware.best_dtype(hardware.pick_device(device))
    arguments = json.dumps(template_args, sort_keys=True) if template_args else None
    architecture = config.get("model_type", "")
    return Checkpoint(name, revision, depth, width, dtype, device, cache_gb, architecture, quantize, arguments, adapter)


def model_files(folder: Path) -> list[Path]:
    return sorted(file for kind in [*_SETTINGS, "*.safetensors"] for file in folder.glob(kind))


def folder_revision(folder: Path) -> str:
    """A folder's revision is a hash of its weights and settings."""
    return digest([(file.name, file_digest(file)) for file in model_files(folder)])


def weights_folder(checkpoint: Checkpoint) -> Path:
    """The checkpoint's files on this machine, downloaded if need be."""
    if Path(checkpoint.id).is_dir():
        return Path(checkpoint.id)
    return _download(checkpoint.id, checkpoint.revision, weights=True)


def _read_config(name: str, folder: Path) -> dict[str, Any]:
    try:
        config: dict[str, Any] = json.loads((folder / "config.json").read_text("utf-8"))
    except (OSError, ValueError) as error:
        raise ComityError(f"{name} has no readable config.json, so it is not a transformers model.") from error
    return {**config, **config.get("text_config", {})}


def _download(name: str, revision: str | None, *, weights: bool) -> Path:
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    # Some repositories hold a second copy of the weights, under other names, for other loaders.
    patterns = [*_SETTINGS, "model*.safetensors"] if weights else _SETTINGS

    def fetch(offline: bool = False) -> Path:
        found = snapshot_download(
            name, revision=revision, allow_patterns=patterns, ignore_patterns=["*/*"], local_files_only=offline
        )
        return Path(found)

    try:
        # A copy that is already here wins, so that a run resumes on the weights that it began with.
        folder = fetch(offline=True)
        if _has_weights(folder) if weights else (folder / "config.json").exists():
            return folder
    except (OSError, ValueError):
        pass
    try:
        with nullcontext() if weights else disable_progress_bars():
            return fetch()
    except errors.GatedRepoError as error:
        raise ComityError(
            f"{name} is gated. Accept its terms at huggingface.co/{name}, then run `hf auth login` or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise ComityError(f'{name} has no revision "{revision}". Check `revision`, or remove it.') from error
    except Exception as error:
        cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise ComityError(
            f'"{name}" is not a folder here, and the Hugging Face hub did not give it. Check the spelling '
            f"and the connection; for a gated or private model, set HF_TOKEN. ({cause})"
        ) from error


def _has_weights(folder: Path) -> bool:
    """Whether every shard of the weights is there."""
    index = folder / "model.safetensors.index.json"
    if not index.exists():
        return (folder / "model.safetensors").exists()
    shards = json.loads(index.read_text("utf-8"))["weight_map"].values()
    return all((folder / shard).exists() for shard in shards)
