"""llama.cpp's control-vector file, which repeng also writes."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from comity.core.errors import ComityError, require
from comity.core.requests import Checkpoint
from comity.files.writing import write_whole
from comity.steering.recipes import choose_layers
from comity.steering.vectors import Vector

_KIND = "controlvector"


def write_gguf(vector: Vector, path: Path, strength: float = 1.0) -> None:
    """Only the steered blocks, with the dose included. `direction.N` is added to the output of block N."""
    require("local", "A GGUF file", "gguf")
    import gguf

    if 0 in vector.layers:
        raise ComityError("llama.cpp cannot steer block 0. Train the vector with layers from 1 on.")
    with tempfile.TemporaryDirectory() as folder:
        writer = gguf.GGUFWriter(written := Path(folder, "vector.gguf"), _KIND)
        writer.add_string(f"{_KIND}.model_hint", vector.notes.get("architecture") or vector.model)
        writer.add_uint32(f"{_KIND}.layer_count", len(vector.layers))
        for layer, offset in vector.offsets.items():
            writer.add_tensor(f"direction.{layer}", offset * np.float32(strength))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        write_whole(path, written.read_bytes())


def read_gguf(path: Path, trait: str, checkpoint: Checkpoint, layers: str | None, factor: float) -> Vector:
    """Strength 1 is the file's own vectors times `factor`, at the file's own blocks or just at `layers`."""
    found = _directions(path)
    offsets = np.zeros((checkpoint.depth, checkpoint.width), np.float32)
    for layer, direction in found.items():
        if direction.shape != (checkpoint.width,) or layer >= checkpoint.depth:
            raise ComityError(
                f"{path} is {direction.size} wide and reaches block {max(found)}, and {checkpoint.id} is "
                f"{checkpoint.width} wide with {checkpoint.depth} blocks. It was made for another model."
            )
        if layers is None or layer in choose_layers(layers, checkpoint.depth):
            offsets[layer] = direction * np.float32(factor)
    lengths = np.linalg.norm(offsets, axis=1)
    if not np.isfinite(lengths).all() or not lengths.any():
        raise ComityError(f"{path} has no usable direction at the chosen layers.")
    directions = (offsets / np.where(lengths > 0, lengths, 1)[:, None]).astype(np.float32)
    notes = {"recipe": {"imported": path.name, "factor": factor}, "architecture": checkpoint.architecture}
    return Vector(trait, checkpoint.id, checkpoint.revision, directions, lengths, np.zeros_like(lengths), None, notes)


def _directions(path: Path) -> dict[int, Any]:
    require("local", "A GGUF file", "gguf")
    import gguf

    if not path.is_file():
        raise ComityError(f"{path}: there is no such file.")
    try:
        reader = gguf.GGUFReader(path)
        kind = reader.fields["general.architecture"].contents()
        named = [(re.fullmatch(r"direction\.(\d+)", tensor.name), tensor) for tensor in reader.tensors]
        found = {int(name[1]): np.array(tensor.data, np.float32) for name, tensor in named if name}
    except Exception as error:
        raise ComityError(f"{path} is damaged, or is not a GGUF file ({error}).") from error
    if kind != _KIND or not found:
        raise ComityError(f'{path} is not a control vector: it is a GGUF file of the kind "{kind}".')
    return found
