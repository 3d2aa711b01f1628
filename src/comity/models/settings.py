"""The keys of `[models.NAME]`."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, PrivateAttr, model_validator

from comity.core.fields import Name, Number, Section, Whole, Word, listed
from comity.files.code.fingerprint import name_of
from comity.files.code.loading import UserCode


class Price(Section):
    input: Number = Field(ge=0)
    output: Number = Field(ge=0)

    def of(self, tokens_in: float, tokens_out: float) -> float:
        return (tokens_in * self.input + tokens_out * self.output) / 1e6


class ModelTable(Section):
    id: Annotated[str, Field(min_length=1)]
    """A hub name or a folder, the service's name for the model, or a Python agent as "file.py:name"."""
    provider: Annotated[
        Literal["local", "openrouter", "openai", "anthropic", "gemini", "ollama", "compatible", "python", "http"], Word
    ] = "local"
    """What serves the model."""
    family: Name | None = None
    """The right answer in the guessing game. Default: the model's name."""
    temperature: Number | None = Field(default=None, ge=0, le=10)
    """Default: 1 for a local model, and the service's own for a hosted one."""
    max_tokens: Whole = Field(default=2000, ge=1, le=1_000_000)
    """The most tokens in a chat utterance, and in any reply of a hosted model."""
    revision: Name | None = None
    """A hub revision. For a hosted model or an agent, any label: change it to run anew."""
    device: Annotated[str, Word, Field(pattern=r"^(cpu|mps|cuda(:\d+)?)$")] | None = None
    """Local: cpu, mps, cuda or cuda:N. Default: the best there is."""
    dtype: Annotated[Literal["float32", "bfloat16", "float16"], Word] | None = None
    """Local. Default: bfloat16 where the hardware has it, and float32 elsewhere."""
    quantize: Annotated[Literal["int8"], Word] | None = None
    """Local: "int8" runs the weights in 8 bits, which is faster and moves the results a little."""
    adapter: Annotated[str, Field(min_length=1)] | None = None
    """Local: a LoRA adapter to put on the model, as a hub name or a folder."""
    template_args: dict[str, JsonValue] = {}
    """Local: passed to the chat template, as in { enable_thinking = false }."""
    monitor: Annotated[list[Name], BeforeValidator(listed)] = []
    """Local: traits to measure in the activations at each decision, as the metric `activation`."""
    cache_gb: Number | None = Field(default=None, gt=0, le=10_000)
    """Local: memory for the prefix cache. Default: sized from free memory."""
    gpus: Number | None = Field(default=None, ge=0, le=64)
    """With --ray: GPUs for each copy of the model. Default: 1 if the cluster has any."""
    base_url: Annotated[str, Field(pattern=r"^https?://[^\s/@]+(/(\S|\{\{ *\w+ *\}\})*)?$")] | None = None
    """Hosted: the server's address, such as http://127.0.0.1:8080/v1. "compatible" and "http" need it."""
    api_key_env: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")] | None = None
    """Hosted: the name of the environment variable that holds the key."""
    concurrency: Whole = Field(default=16, ge=1, le=4096)
    """Hosted, or an agent: the most requests in flight."""
    timeout: Number = Field(default=120, gt=0, le=86_400)
    """Hosted, or an agent: seconds allowed for one whole request."""
    price: Price | None = None
    """Hosted: dollars per million tokens, as { input = 0.15, output = 0.60 }."""
    extra: dict[str, JsonValue] = {}
    """Hosted: passed through in the request body."""
    body: dict[str, JsonValue] = {}
    """With "http": the JSON to post, with {{ message }} or {{ messages }} in it, and {{ session }} for a memory."""
    reply: Annotated[str, Field(min_length=1, max_length=1000)] | None = None
    """With "http": a JMESPath to the reply's text in the response, such as "output.text"."""
    headers: dict[str, str] = {}
    """With "http": the request's headers. ${NAME} is read from the environment, and never stored."""

    _passed: Callable[..., Any] | None = PrivateAttr(None)
    _agent: UserCode | None = PrivateAttr(None)

    @model_validator(mode="wrap")
    @classmethod
    def _named(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        """From Python, `id` may be the agent itself."""
        passed = data["id"] if isinstance(data, dict) and callable(data.get("id")) else None
        if passed is None:
            return validate(data)
        table = validate({"provider": "python", **data, "id": name_of(passed)})
        table._passed = passed
        return table
