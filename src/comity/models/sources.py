"""From a model's settings to what it can do, what identifies it, and how it starts. Only here is a provider asked."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from comity.core.description import ModelDescription
from comity.core.errors import ComityError
from comity.core.requests import Abilities, Checkpoint, Model
from comity.files.code.loading import UserCode
from comity.models.agents.python import PythonAgent, load_agent
from comity.models.agents.template import Template
from comity.models.hosted.providers import find_service
from comity.models.settings import ModelTable

_LOCAL_ONLY = ("device", "dtype", "quantize", "adapter", "template_args", "monitor", "cache_gb", "gpus")
_HOSTED_ONLY = ("base_url", "api_key_env", "extra")
_HTTP_ONLY = ("body", "reply", "headers")
_AGENTS = ("python", "http")
_BEHIND_A_SERVICE = "whether the service has changed since"


@dataclass(frozen=True)
class Source:
    """A model that has been found, and not yet started. `identity` is all of it that decides its replies.

    `start` is told how many sets of weights may have to be up at once. `unseen` names what can change its
    replies and is not in its identity.
    """

    identity: tuple[object, ...]
    described: ModelDescription
    libraries: tuple[str, ...]
    start: Callable[[int], Model]
    checkpoint: Checkpoint | None = None
    code: UserCode | None = None
    unseen: str = ""


def abilities_of(table: ModelTable) -> Abilities:
    """This is known from the study alone, with no key and no weights."""
    if table.provider == "python":
        return Abilities(keeps_session=inspect.isclass(table._agent and table._agent.function), acts=True)
    if table.provider == "http":
        names = _template(table).names
        return Abilities(keeps_session="session" in names, rereads="messages" in names, acts=True)
    local = table.provider == "local"
    return Abilities(scores_options=local, takes_offsets=local, cuts_thought=local, holds_weights=local)


def misplaced(table: ModelTable, given: set[str]) -> dict[str, str]:
    """The `given` keys that this kind of model would ignore, and those that it lacks, each with the reason."""
    found = {}
    if table._passed and table.provider != "python":
        found["id"] = 'a function or a class needs provider = "python".'
    if table.provider != "http":
        found |= dict.fromkeys(given.intersection(_HTTP_ONLY), 'this is a setting of provider = "http" alone.')
    if table.provider == "local":
        if ".py:" in table.id:
            found["id"] = 'this names Python code. Set provider = "python".'
        reason = 'this is not a setting of a local model. For a server, set provider = "compatible".'
        return found | dict.fromkeys(given.intersection(_HOSTED_ONLY), reason)
    kind = "an agent" if table.provider in _AGENTS else "a hosted model"
    foreign = {*_LOCAL_ONLY, *(_HOSTED_ONLY if table.provider == "python" else ())}
    found |= dict.fromkeys(given & foreign, f"this is not a setting of {kind}. Remove it.")
    if table.provider in ("compatible", "http") and "base_url" not in given:
        found["base_url"] = f'provider "{table.provider}" needs the server\'s address.'
    if table.provider == "http":
        moved = {"api_key_env": "Name the variable in `headers`, as ${NAME}.", "extra": "Put its fields in `body`."}
        found |= {key: f"this is not a setting of an agent. {moved[key]}" for key in given & moved.keys()}
        for key, reason in _template(table).faults():
            found.setdefault(key, reason)
    return found


def _template(table: ModelTable) -> Template:
    return Template(table.base_url or "", table.headers, table.body, table.reply or "")


def completed(table: ModelTable, folder: Path) -> ModelTable:
    """With its defaults filled in, and its paths counted from the study's `folder`."""
    if table.provider == "python":
        table = table.model_copy()
        table._agent = load_agent(table._passed or table.id, folder)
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
    if table._agent:
        return _python(name, table, described, table._agent)
    if table.provider == "http":
        return _http(name, table, described)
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
    described = described.model_copy(update={"base_url": service.base_url})
    return Source(identity, described, ("openai",), start, unseen=_BEHIND_A_SERVICE)


def _python(name: str, table: ModelTable, described: ModelDescription, code: UserCode) -> Source:
    identity = ("python", code.key, table.revision)
    unseen = "a change in the data files, installed packages or services that its code uses"
    return Source(identity, described, (), lambda _: PythonAgent(name, code, table.timeout), code=code, unseen=unseen)


def _http(name: str, table: ModelTable, described: ModelDescription) -> Source:
    template = _template(table)
    environment = template.environment()

    def start(_: int) -> Model:
        from comity.models.agents.http import HttpAgent

        return HttpAgent(name, template, environment, table.timeout)

    # A header that holds a key does not decide the replies, and any other may.
    headers = {key.lower(): text for key, text in table.headers.items() if "${" not in text}
    identity = ("http", table.base_url, table.id, table.revision, table.body, table.reply, headers)
    return Source(identity, described, (), start, unseen=_BEHIND_A_SERVICE)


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
