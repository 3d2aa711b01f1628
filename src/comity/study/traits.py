"""The traits that a study's players may name, each as a recipe or a ready vector."""

from dataclasses import replace
from pathlib import Path

from comity.core.errors import ComityError, suggest
from comity.core.fields import slug
from comity.steering.recipes import Recipe, choose_layers, make_recipe
from comity.steering.settings import SteeringTable, VectorTable
from comity.steering.training import random_like
from comity.steering.traits import BIG_FIVE, RANDOM, RANDOM_LIKE
from comity.steering.vectors import Vector, load_vector
from comity.study.problems import Problems


def read_vectors(
    defaults: SteeringTable, tables: dict[str, VectorTable], folder: Path, problems: Problems
) -> dict[str, Recipe | Vector]:
    """Every trait that a player may name: how to make its vector, or the vector itself."""
    tables = {trait: VectorTable() for trait in (*BIG_FIVE, RANDOM)} | {slug(n): t for n, t in tables.items()}
    likes = {name: table.like for name, table in tables.items() if table.like}
    if not tables[RANDOM].file:
        likes.setdefault(RANDOM, RANDOM_LIKE)
    vectors: dict[str, Recipe | Vector] = {}
    for name, table in tables.items():
        # A trait with a mistake in it is still a known name, so that the mistake is reported once.
        vectors[name] = Recipe(name)
        if name not in likes:
            with problems.at(f"vectors.{name}" if table.model_fields_set else "steering"):
                vectors[name] = _vector(name, table, defaults, folder)
    for name, like in likes.items():
        with problems.at(f"vectors.{name}"):
            if like not in vectors or like in likes:
                raise ComityError(f"`like` names no trained trait. {suggest(like, set(vectors) - set(likes))}")
            if others := tables[name].model_fields_set - {"like", "seed"}:
                raise ComityError(f"a random direction follows the trait it is `like`: remove `{min(others)}`.")
            model, recipe = vectors[like], Recipe(name, seed=tables[name].seed)
            vectors[name] = random_like(model, recipe) if isinstance(model, Vector) else replace(recipe, like=model)
    return vectors


def _vector(name: str, table: VectorTable, defaults: SteeringTable, folder: Path) -> Recipe | Vector:
    own = table.model_dump(exclude_unset=True)
    if table.file:
        if others := set(own) - {"file"}:
            raise ComityError(f"a vector from a `file` is ready as it is: remove `{min(others)}`.")
        return load_vector(folder / Path(table.file).expanduser())
    # What is not set is left to the recipe, where the default layers depend on the method.
    overruled = {"dose", "factor"} if {"dose", "factor"} & set(own) else None
    settings = defaults.model_dump(exclude_unset=True, exclude=overruled) | own
    if isinstance(settings.get("layers"), list):
        settings["layers"] = tuple(settings["layers"])
    if "layers" in settings:
        # The model's depth is not known yet, so only the form is checked here.
        choose_layers(settings["layers"], 1000)
    if table.pairs:
        settings["pairs"] = folder / Path(table.pairs).expanduser()
    return make_recipe(name, **settings)
