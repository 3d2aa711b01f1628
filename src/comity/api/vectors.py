"""Vectors by themselves, outside any study."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import polars as pl

from comity.api.results import naming_file_errors
from comity.core.errors import ComityError, Fault
from comity.core.files import replacing
from comity.core.requests import Message, Model, Request
from comity.core.terminal import showing_messages
from comity.runs.cast import Cast
from comity.runs.export import write_table
from comity.runs.looping import run_to_end
from comity.steering import checks, llama_cpp
from comity.steering.questionnaire import INVENTORY, read_questionnaire
from comity.steering.traits import BIG_FIVE
from comity.steering.vectors import Vector, load_vector
from comity.study.loading import load_lone_player
from comity.study.problems import slug

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def train_vector(trait: str, model: str = DEFAULT_MODEL, out: str | Path | None = None, **settings: Any) -> Path:
    """Train and calibrate a vector, and return its file. `settings` are the keys of a study's `[vectors.NAME]`."""
    cast = _cast(model, {trait: 1.0}, {trait: settings})
    path = Path(out or f"{slug(Path(trait).name)}.safetensors")

    async def train() -> None:
        async with _serving(cast):
            _vectors_of(cast)[0].save(path)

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
    cast = _cast_of(model, dict.fromkeys(map(str, vectors or BIG_FIVE), 1.0))

    async def check() -> dict[str, pl.DataFrame]:
        async with _serving(cast) as served:
            return await checks.check(served, _vectors_of(cast), items)

    with showing_messages(), naming_file_errors():
        tables = run_to_end(check())
        for name, table in tables.items():
            with replacing(Path(out, f"{name}.csv")) as partial, partial.open("wb") as file:
                write_table(table, "csv", file)
        inventory = (
            Path(questionnaire).name
            if questionnaire
            else "the built-in inventory, which is model-written and unvalidated"
        )
        write_vector_report(tables, cast.tables["model"].id, inventory, Path(out))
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
    checkpoint = _cast(model, {}, {}).checkpoints["model"]
    with naming_file_errors():
        llama_cpp.read_gguf(Path(gguf), slug(Path(gguf).stem), checkpoint, layers, factor).save(path)
    return path


def converse(
    model: str | None,
    steer: Mapping[str, float],
    system: str,
    sampling: Mapping[str, Any],
    listen: Callable[[], str | None],
    say: Callable[[str], None],
) -> None:
    """Talk to a steered model until `listen` gives `None`. This serves `comity chat`, and is not public."""
    cast = _cast_of(model, steer, **sampling)
    (player,) = cast.players.values()
    messages = [Message("system", system)]

    async def talk() -> None:
        async with _serving(cast) as served:
            agent = cast.agent(player)
            while (heard := listen()) is not None:
                messages.append(Message("user", heard))
                request = Request(tuple(messages), agent.temperature, agent.max_tokens, len(messages), agent.steering)
                if (reply := await served.answer(request)).refused:
                    raise ComityError(reply.text)
                messages.append(Message("assistant", reply.text))
                say(reply.text)

    with showing_messages(), naming_file_errors():
        # On this thread and with no handler of its own, so that Ctrl-C breaks into the wait for a line.
        loop = asyncio.new_event_loop()
        try:
            loop.run_until_complete(talk())
        finally:
            loop.close()


def _cast_of(model: str | None, steer: Mapping[str, float], **settings: Any) -> Cast:
    """`steer` names traits or vector files. Files say which model they are for."""
    files = {name: load_vector(Path(name)) for name in steer if Path(name).suffix or Path(name).is_file()}
    traits = [files[name].trait if name in files else name for name in steer]
    if len(set(traits)) < len(traits):
        raise ComityError("Two of these vectors are for traits of the same name. Give one of them at a time.")
    model = model or next((vector.model for vector in files.values()), DEFAULT_MODEL)
    tables = {vector.trait: {"file": name} for name, vector in files.items()}
    return _cast(model, dict(zip(traits, steer.values(), strict=True)), tables, **settings)


def _cast(model: str, steer: Mapping[str, float], vectors: Mapping[str, Any], **settings: Any) -> Cast:
    study, player = load_lone_player("model", {"id": model, **settings}, {"steer": steer}, vectors=vectors)
    return Cast(study, [player])


def _vectors_of(cast: Cast) -> list[Vector]:
    places = {trait: number for number, trait in enumerate(BIG_FIVE)}
    return sorted(cast.vectors.values(), key=lambda vector: places.get(vector.trait, len(places)))


@asynccontextmanager
async def _serving(cast: Cast) -> AsyncIterator[Model]:
    models = cast.start_models()
    model = models["model"]
    try:
        await cast.prepare(cast.players.values(), models, None)
        yield model
    except Fault as fault:
        raise ComityError(str(fault)) from fault
    finally:
        await model.close()
