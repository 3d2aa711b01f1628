"""From a model's settings to what it can do, what identifies it, and how it starts. Only here is a provider asked."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from comity.core.description import ModelDescription
from comity.core.errors import ComityError
from comity.core.requests import Abilities, Checkpoint, Model
from comity.models.hosted.providers import find_service
from comity.models.settings import ModelTable

_LOCAL_ONLY = ("device", "dtype", "quantize", "adapter", "template_args", "monitor", "cache_gb", "gpus")
_HOSTED_ONLY = ("base_url", "api_key_env", "extra")


@dataclass(frozen=True)
class Source:
    """A model that has been found, and not yet started. `identity` is all of it that decides its replies.

    `start` is told how many sets of weights may have to be up at once.
    """

    identity: tuple[object, ...]
    described: ModelDescription
    libraries: tuple[str, ...]
    start: Callable[[int], Model]
    checkpoint: Checkpoint | None = None


def abilities_of(table: ModelTable) -> Abilities:
    """This is known from the study alone, with no key and no weights."""
    local = table.provider == "local"
    return Abilities(scores_options=local, takes_offsets=local, cuts_thought=local, holds_weights=local)


def misplaced(table: ModelTable, given: set[str]) -> dict[str, str]:
    """The `given` keys that this kind of model would ignore, and those that it lacks, each with the reason."""
    if table.provider == "local":
        reason = 'this is not a setting of a local model. For a server, set provider = "compatible".'
        return dict.fromkeys(given.intersection(_HOSTED_ONLY), reason)
    found = dict.fromkeys(given.intersection(_LOCAL_ONLY), "this is not a setting of a hosted model. Remove it.")
    if table.provider == "compatible" and "base_url" not in given:
        found["base_url"] = 'provider "compatible" needs the server\'s address.'
    return found


def completed(table: ModelTable, folder: Path) -> ModelTable:
    """With its defaults filled in, and its paths counted from the study's `folder`."""
    if table.provider != "local":
        return table
    paths = {key: _folder_or_name(name, folder) for key in ("id", "adapter") if (name := getattr(table, key))}
    return table.model_copy(update=paths | {"temperature": 1.0 if table.temperature is None else table.temperature})


def _folder_or_name(name: str, folder: Path) -> str:
    try:
        return str(path) if (path := (folder / Path(name).expanduser()).resolve()).is_dir() else name
    except (OSError, ValueError, RuntimeError):
        return name


def find_model(name: str, table: ModelTable, *, budgeted: bool, ray: bool) -> Source:
    """Every missing key and unknown model is found here, and nothing is loaded."""
    described = ModelDescription.model_validate(table.model_dump())
    if table.provider == "local":
        return _local(table, described, ray)
    if budgeted and table.price is None:
        raise ComityError(
            "a `budget` cannot be kept without this model's `price`. Add price = { input = ..., output = ... }, "
            "in dollars per million tokens; 0 will do for a free one."
        )
    settings = table.model_dump(include={"provider", "id", "concurrency", "timeout", *_HOSTED_ONLY})
    service = find_service(name=name, price=table.price.of if table.price else None, **settings)

    def start(_: int) -> Model:
        from comity.models.hosted.model import HostedModel

        return HostedModel(service)

    identity = (table.provider, (service.base_url, table.id, table.revision, table.extra))
    return Source(identity, described.model_copy(update={"base_url": service.base_url}), ("openai",), start)


def _local(table: ModelTable, described: ModelDescription, ray: bool) -> Source:
    from comity.models.cluster.actors import ActorPool, best_dtype
    from comity.models.local.checkpoints import locate

    dtype = table.dtype or (best_dtype(table.device, table.gpus) if ray else None)
    variant = table.model_dump(include={"quantize", "template_args", "adapter"})
    checkpoint = locate(table.id, table.revision, dtype, table.device, table.cache_gb, **variant)

    def start(share: int) -> Model:
        if ray:
            return ActorPool(checkpoint, table.gpus, share)
        from comity.models.local.model import LocalModel

        return LocalModel(checkpoint)

    described = described.model_copy(update={"revision": checkpoint.revision, "dtype": checkpoint.dtype})
    return Source((table.provider, checkpoint.identity), described, ("torch", "transformers"), start, checkpoint)
