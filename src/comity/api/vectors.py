"""Vectors by themselves, outside any study."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from comity.api.lone_model import DEFAULT_MODEL, lone_participants, named_participants, serving
from comity.core.errors import ComityError
from comity.core.fields import slug
from comity.files.writing import naming_file_errors, write_whole
from comity.report.export import write_table
from comity.runs.event_loop import run_to_end
from comity.runs.participants import Participants
from comity.runs.terminal import showing_messages
from comity.steering import checks, llama_cpp
from comity.steering.questionnaire import INVENTORY, read_questionnaire
from comity.steering.traits import BIG_FIVE
from comity.steering.vectors import Vector, load_vector


def train_vector(trait: str, model: str = DEFAULT_MODEL, out: str | Path | None = None, **settings: Any) -> Path:
    """Train and calibrate a vector, and return its file. `settings` are the keys of a study's `[vectors.NAME]`."""
    participants = lone_participants(model, {trait: 1.0}, {trait: settings})
    path = Path(out or f"{slug(Path(trait).name)}.safetensors")

    async def train() -> None:
        async with serving(participants):
            _vectors_of(participants)[0].save(path)

    with showing_messages(), naming_file_errors():
        run_to_end(train())
    return path


def check_vectors(
    vectors: Sequence[str | Path] = (),
    model: str | None = None,
    out: str | Path = "vector-check",
    *,
    questionnaire: str | Path | None = None,
) -> dict[str, pl.DataFrame]:
    """Check vector files or traits, by default the Big Five. Write `check.html` and the tables to `out`."""
    from comity.report.vector_report import write_vector_report

    items = read_questionnaire(Path(questionnaire or INVENTORY))
    participants = named_participants(model, dict.fromkeys(map(str, vectors or BIG_FIVE), 1.0))

    async def check() -> dict[str, pl.DataFrame]:
        async with serving(participants) as served:
            return await checks.check(served, _vectors_of(participants), items)

    with showing_messages(), naming_file_errors():
        tables = run_to_end(check())
        for name, table in tables.items():
            write_table(table, "csv", written := io.BytesIO())
            write_whole(Path(out, f"{name}.csv"), written.getvalue())
        inventory = (
            Path(questionnaire).name
            if questionnaire
            else "the built-in inventory, which is model-written and unvalidated"
        )
        write_vector_report(tables, participants.tables["model"].id, inventory, Path(out))
    return tables


def export_vector(vector: str | Path, out: str | Path | None = None, *, strength: float = 1.0) -> Path:
    """Write a vector file as a llama.cpp control vector, with the dose included."""
    path = Path(out or Path(vector).with_suffix(".gguf"))
    with naming_file_errors():
        llama_cpp.write_gguf(load_vector(Path(vector)), path, strength)
    return path


def import_vector(
    gguf: str | Path, model: str, out: str | Path | None = None, *, layers: str | None = None, factor: float = 1.0
) -> Path:
    """Make a vector file for `model` from a control vector of llama.cpp's or repeng's, times `factor`."""
    path = Path(out or Path(gguf).with_suffix(".safetensors"))
    if out is None and path.exists():
        raise ComityError(f"{path} exists already. Name the file to write with -o.")
    checkpoint = lone_participants(model, {}, {}).checkpoints["model"]
    with naming_file_errors():
        llama_cpp.read_gguf(Path(gguf), slug(Path(gguf).stem), checkpoint, layers, factor).save(path)
    return path


def _vectors_of(participants: Participants) -> list[Vector]:
    places = {trait: number for number, trait in enumerate(BIG_FIVE)}
    return sorted(participants.vectors.values(), key=lambda vector: places.get(vector.trait, len(places)))
