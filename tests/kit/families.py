"""Tiny random models of today's families, with templates written here that behave as the families' own do."""

import asyncio
from dataclasses import dataclass, field

import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

from comity.models.local.model import LocalModel

SHAPE = {
    "vocab_size": 272,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "initializer_range": 0.3,
    "pad_token_id": 0,
    "bos_token_id": None,
    "eos_token_id": 256,
}


@dataclass
class Family:
    """The first of the `special` tokens ends a turn. `added` ones are whole tokens that decoding keeps."""

    architecture: str
    template: str
    special: list
    added: list = field(default_factory=list)
    settings: dict = field(default_factory=dict)


SYSTEM = (
    "{% set given = messages[0].role == 'system' %}{% set system = messages[0].content if given else '' %}"
    "{% set turns = messages[1:] if given else messages %}"
)
ALTERNATE = (
    "{% for m in turns %}{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}"
    "{{ raise_exception('Roles must alternate.') }}{% endif %}{% endfor %}"
)
CHATML = (
    "{% for m in turns %}<|im_start|>{{ m.role }}\n"
    "{{ m.content.split('</think>')[-1] if m.role == 'assistant' else m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant{{ '\n' }}"
)
QWEN = SYSTEM + "{% if given %}<|im_start|>system\n{{ system }}<|im_end|>\n{% endif %}" + CHATML
QWEN_TOKENS = (["<|im_end|>", "<|im_start|>"], ["<think>", "</think>"])
MISTRAL = (
    SYSTEM + ALTERNATE + "[SYSTEM_PROMPT]{{ system if given else 'You are Mistral, and today is ' ~ "
    "strftime_now('%Y-%m-%d') }}[/SYSTEM_PROMPT]{% for m in turns %}"
    "{{ raise_exception('A turn is empty.') if not m.content }}"
    "{{ '[INST]' ~ m.content ~ '[/INST]' if m.role == 'user' else m.content ~ '</s>' }}{% endfor %}"
)
MISTRAL_TOKENS = ["</s>", "[INST]", "[/INST]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"]
FAMILIES = {
    "qwen3": Family("qwen3", QWEN + "{{ '<think>\n\n</think>\n\n' if enable_thinking is false }}", *QWEN_TOKENS),
    # It opens the thought itself, and refuses a conversation with no user in it.
    "qwen3.5": Family(
        "qwen3",
        QWEN + "{{ raise_exception('No user.') if not turns }}"
        "{{ '<think>\n\n</think>\n\n' if enable_thinking is false else '<think>\n' }}",
        *QWEN_TOKENS,
    ),
    # It opens the thought, and has no switch.
    "qwq": Family("qwen2", QWEN + "{{ '<think>\n' }}", *QWEN_TOKENS),
    "smollm3": Family(
        "smollm3",
        SYSTEM + "{% set off = enable_thinking is false or '/no_think' in system %}"
        "<|im_start|>system\nDate: {{ strftime_now('%d %B %Y') }}\nMode: {{ 'plain' if off else 'thinking' }}\n"
        "{{ system.replace('/no_think', '') or 'Your name is SmolLM, a model that was trained to be of help.' }}\n"
        + CHATML
        + "{{ '<think>\n\n</think>\n' if off }}",
        *QWEN_TOKENS,
    ),
    "gpt-oss": Family(
        "gpt_oss",
        SYSTEM + "<|start|>system<|message|>{{ model_identity | default('You are ChatGPT.') }}\n"
        "Date: {{ strftime_now('%Y-%m-%d') }}\nEffort: {{ reasoning_effort | default('medium') }}<|end|>"
        "{% if system %}<|start|>developer<|message|>{{ system }}<|end|>{% endif %}{% for m in turns %}"
        "<|start|>{{ m.role }}{{ '<|channel|>final' if m.role == 'assistant' }}<|message|>{{ m.content }}<|end|>"
        "{% endfor %}<|start|>assistant",
        ["<|return|>", "<|start|>", "<|end|>", "<|channel|>", "<|message|>", "<|constrain|>"],
        settings={"num_local_experts": 2, "num_experts_per_tok": 1, "sliding_window": 16},
    ),
    # The system text goes into the last turn if that is the user's, and is otherwise lost.
    "nemo": Family(
        "mistral",
        SYSTEM + ALTERNATE + "{% for m in turns %}{% if m.role == 'user' %}"
        "[INST]{{ system ~ '\n\n' if given and loop.last }}{{ m.content }}[/INST]"
        "{% else %}{{ m.content }}</s>{% endif %}{% endfor %}",
        MISTRAL_TOKENS[:3],
    ),
    "magistral": Family("mistral", MISTRAL, [*MISTRAL_TOKENS, "[THINK]", "[/THINK]"]),
    "mistral3": Family("mistral3", MISTRAL, MISTRAL_TOKENS),
    "gemma2": Family(
        "gemma2",
        SYSTEM + "{{ raise_exception('No system role.') if given }}" + ALTERNATE + "{% for m in turns %}"
        "<start_of_turn>{{ m.role.replace('assistant', 'model') }}\n{{ m.content | trim }}<end_of_turn>\n{% endfor %}"
        "<start_of_turn>model{{ '\n' }}",
        ["<end_of_turn>", "<start_of_turn>"],
    ),
    # It thinks only when told to, and otherwise writes an empty thought.
    "gemma4": Family(
        "gemma4_text",
        SYSTEM + "{% if given or enable_thinking %}<|turn>system\n{{ '<|think|>' if enable_thinking }}"
        "{{ system | trim }}<turn|>\n{% endif %}{% for m in turns %}"
        "<|turn>{{ m.role.replace('assistant', 'model') }}\n{{ m.content | trim }}<turn|>\n{% endfor %}"
        "<|turn>model\n{{ '<|channel>thought\n<channel|>' if not enable_thinking }}",
        ["<turn|>", "<|turn>", "<|think|>", "<|channel>", "<channel|>"],
        settings={"vocab_size_per_layer_input": 272, "hidden_size_per_layer_input": 8, "global_head_dim": 8},
    ),
    "llama3": Family(
        "llama",
        SYSTEM + "<|start_header_id|>system<|end_header_id|>\n\n"
        "Date: {{ date_string | default(strftime_now('%d %b %Y')) }}\n\n{{ system | trim }}<|eot_id|>"
        "{% for m in turns %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content | trim }}<|eot_id|>"
        "{% endfor %}<|start_header_id|>assistant<|end_header_id|>{{ '\n\n' }}",
        ["<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"],
    ),
}


def tokenizer_of(family):
    """One token for each byte, and then the family's own."""
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: n for n, letter in enumerate(letters)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(family.special)
    core.add_tokens([AddedToken(token, normalized=False) for token in family.added])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=family.special[0], chat_template=family.template
    )


def write_model(folder, name, seed=0, **settings):
    """Save a tiny model of a family with its tokenizer, and return the model."""
    family = FAMILIES[name]
    shape = SHAPE | family.settings | settings
    torch.manual_seed(seed)
    if family.architecture == "mistral3":
        eyes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.Mistral3Config(
            text_config={"model_type": "mistral"} | shape, vision_config=eyes, tie_word_embeddings=False
        )
        model = transformers.Mistral3ForConditionalGeneration(config)
    else:
        config = transformers.AutoConfig.for_model(family.architecture, **shape)
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    model.save_pretrained(folder)
    tokenizer_of(family).save_pretrained(folder)
    return model.eval()


def plain_score(model, prompt, branch):
    """The log-probability of some tokens after a prompt, by one plain forward pass."""
    with torch.no_grad():
        scores = model(torch.tensor([[*prompt, *branch]])).logits[0, len(prompt) - 1 :].log_softmax(-1)
    return sum(scores[n, token].item() for n, token in enumerate(branch))


def ask(checkpoint, *requests):
    """A local model's replies, and its codec."""

    async def run():
        model = LocalModel(checkpoint)
        try:
            return await asyncio.gather(*map(model.answer, requests)), model.codec
        finally:
            await model.close()

    return asyncio.run(run())
