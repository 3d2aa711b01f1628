"""Where vectors are kept: in the run's folder, and in a cache that all runs share."""

import logging
import os
import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from comity.core.errors import ComityError
from comity.core.requests import Checkpoint, Model
from comity.steering.recipes import Recipe
from comity.steering.training import random_like, train
from comity.steering.vectors import Vector, load_vector

log = logging.getLogger("comity")


def vector_key(source: Recipe | Vector, checkpoint: Checkpoint) -> str:
    """Known before any training, so that a study can be planned first."""
    return source.key if isinstance(source, Vector) else source.key(checkpoint)


def file_name(source: Recipe | Vector, checkpoint: Checkpoint) -> str:
    return f"{re.sub(r'[^a-z0-9]+', '-', source.trait.lower())[:40]}-{vector_key(source, checkpoint)}.safetensors"


async def obtain(source: Recipe | Vector, model: Model, checkpoint: Checkpoint, *folders: Path) -> Vector:
    """The vector from the first of `folders` or the cache that has it, or trained now. The first gets a copy."""
    name = file_name(source, checkpoint)
    kept = [folder / name for folder in folders if (folder / name).exists()]
    if kept:
        vector = load_vector(kept[0])
    elif isinstance(source, Vector):
        vector = source
    elif source.like:
        vector = random_like(await obtain(source.like, model, checkpoint, *folders), source)
    else:
        vector = await _cached(source, model, checkpoint, name)
    if folders and not (folders[0] / name).exists():
        vector.save(folders[0] / name)
    return vector


async def _cached(recipe: Recipe, model: Model, checkpoint: Checkpoint, name: str) -> Vector:
    path = Path(os.environ.get("COMITY_CACHE") or user_cache_path("comity")) / "vectors" / name
    # A cache that is damaged, or cannot be written, only costs the time to train.
    with suppress(ComityError):
        return load_vector(path)
    log.info('Training the vector for "%s" on %s.', recipe.trait, checkpoint.id)
    vector = await train(model, checkpoint, recipe)
    if vector.dose:
        log.info('The full dose of "%s" is %g%% of each layer\'s norm.', recipe.trait, 100 * vector.dose)
    with suppress(OSError):
        vector.save(path)
    return vector
