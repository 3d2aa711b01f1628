"""The keys of `[models.NAME]`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, JsonValue

from comity.core.fields import Name, Number, Section, Whole, Word, listed


class Price(Section):
    input: Number = Field(ge=0)
    output: Number = Field(ge=0)

    def of(self, tokens_in: float, tokens_out: float) -> float:
        return (tokens_in * self.input + tokens_out * self.output) / 1e6


class ModelTable(Section):
    id: Annotated[str, Field(min_length=1)]
    """A hub name or a folder, or the service's name for the model."""
    provider: Annotated[
        Literal["local", "openrouter", "openai", "anthropic", "gemini", "ollama", "compatible"], Word
    ] = "local"
    """What serves the model."""
    family: Name | None = None
    """The right answer in the guessing game. Default: the model's name."""
    temperature: Number | None = Field(default=None, ge=0, le=10)
    """Default: 1 for a local model, and the service's own for a hosted one."""
    max_tokens: Whole = Field(default=2000, ge=1, le=1_000_000)
    """The most tokens in a chat utterance, and in any reply of a hosted model."""
    revision: Name | None = None
    """A hub revision. For a hosted model, any label: change it to run anew."""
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
    base_url: Annotated[str, Field(pattern=r"^https?://[^\s/@]+(/\S*)?$")] | None = None
    """Hosted: the server's address, such as http://127.0.0.1:8080/v1. "compatible" needs it."""
    api_key_env: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,63}$")] | None = None
    """Hosted: the name of the environment variable that holds the key."""
    concurrency: Whole = Field(default=16, ge=1, le=4096)
    """Hosted: the most requests in flight."""
    timeout: Number = Field(default=120, gt=0, le=86_400)
    """Hosted: seconds allowed for one whole request."""
    price: Price | None = None
    """Hosted: dollars per million tokens, as { input = 0.15, output = 0.60 }."""
    extra: dict[str, JsonValue] = {}
    """Hosted: passed through in the request body."""
