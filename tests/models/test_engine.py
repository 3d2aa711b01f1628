"""The engines against the oracle: plain transformers, one request at a time, with a forward hook."""

import copy
import logging
import random

import numpy as np
import pytest
import torch
import transformers

from comity.core.requests import Steering
from comity.models.local.engines import start_engine
from comity.models.local.memory import Limits
from comity.models.local.network import Network
from comity.models.local.packed import PackedEngine
from comity.models.local.padded import PaddedEngine
from comity.models.local.prepack import prepack
from comity.models.local.rows import Row
from comity.models.local.sampling import Draw
from comity.models.local.transfer import Upload

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SHAPE = {
    "vocab_size": 300,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "initializer_range": 0.2,
    "pad_token_id": 0,
}
FAMILIES = {
    "llama": {},
    "mistral": {"sliding_window": 16},
    "qwen2": {},
    "qwen3": {},
    "gemma2": {"sliding_window": 16, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 5.0},
    "gemma3_text": {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"] * 2},
}


def tiny(family, **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SHAPE | FAMILIES.get(family, {}) | settings)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    model.generation_config = transformers.GenerationConfig()
    return model.eval().requires_grad_(False).to(DEVICE)


def steering(seed):
    rng = np.random.default_rng(seed)
    return Steering(f"vector {seed}", {layer: 3 * rng.normal(size=64).astype("f") for layer in (seed % 2, 2)})


def oracle(model, tokens, steer):
    """Log-probabilities after every token, and each block's output at the last."""
    outputs = []

    def hook(layer):
        def add(_module, _inputs, hidden):
            if steer and layer in steer.offsets:
                hidden = hidden + torch.tensor(steer.offsets[layer], device=DEVICE)
            outputs.append(hidden[0, -1])
            return hidden

        return add

    hooks = [block.register_forward_hook(hook(n)) for n, block in enumerate(model.model.layers)]
    logits = model(torch.tensor([tokens], device=DEVICE)).logits[0]
    for handle in hooks:
        handle.remove()
    return logits.log_softmax(-1), torch.stack(outputs).cpu().numpy()


def oracle_score(model, row, branch):
    scores = oracle(model, [*row.prompt, *branch], row.steering)[0][len(row.prompt) - 1 :]
    return sum(scores[n, token].item() for n, token in enumerate(branch))


def assert_matches_oracle(model, row):
    if row.watch:
        np.testing.assert_allclose(row.activations, oracle(model, row.prompt, row.steering)[1], atol=2e-3)
    for branch, score in zip(row.branches, row.branch_scores, strict=True):
        assert score == pytest.approx(oracle_score(model, row, branch), abs=2e-3)
    if row.max_tokens:
        scores = oracle(model, row.prompt + row.generated, row.steering)[0][len(row.prompt) - 1 : -1]
        assert len(row.generated) == row.max_tokens
        assert row.generated == scores.argmax(-1).tolist()


def mixed_rows():
    """Identical prompts under different vectors, prompts that share a prefix, and every kind of row."""
    rng = random.Random(0)
    rules = [rng.randrange(1, 300) for _ in range(40)]
    prompts = [rules + [rng.randrange(1, 300) for _ in range(n)] for n in (0, 3, 3, 17)] + [[7], [7, 8, 9]]
    every_token = tuple((token,) for token in range(0, 300, 30))
    rows = []
    for prompt in prompts:
        for steer in (None, steering(0), steering(1)):
            rows += [
                Row(prompt, steer, max_tokens=rng.randrange(1, 12)),
                Row(prompt, steer, branches=((5, 6, 7), (5, 6, 8), (5, 9), (4, 6, 7))),
                Row(prompt, steer, watch=True),
            ]
    rows.append(Row(prompts[1], steering(0), branches=every_token))
    rng.shuffle(rows)
    return rows


def within(limits, model):
    engine = start_engine(model)
    engine.restart(limits)
    return engine


def drain(engine, rows, join_every=0):
    finished = []
    for index, row in enumerate(rows):
        engine.add(row)
        if join_every and index % join_every == 0:
            finished += engine.step()
    while engine.busy:
        finished += engine.step()
    assert sorted(map(id, finished)) == sorted(map(id, rows))
    return rows


@pytest.mark.parametrize("family", FAMILIES)
def test_a_batch_that_mixes_vectors_matches_the_oracle(family):
    model = tiny(family)
    engine = start_engine(copy.deepcopy(model), cache_gb=0.01)
    assert isinstance(engine, PackedEngine)
    for row in drain(engine, mixed_rows(), join_every=7):
        assert_matches_oracle(model, row)


@pytest.mark.parametrize(("slots", "step_tokens"), [(80, 7), (130, 64), (400, 1000)])
def test_a_small_cache_evicts_and_sends_rows_back_without_changing_results(slots, step_tokens):
    model = tiny("llama")
    engine = within(Limits(slots, 16, step_tokens), copy.deepcopy(model))
    long_replies = [Row([n, 2, 3], max_tokens=72) for n in range(1, 7)]
    for row in drain(engine, long_replies + mixed_rows()):
        assert_matches_oracle(model, row)
    assert all(len(table) == slots for table in engine.cache.tables.values())


def test_the_reserve_of_the_cache_is_touched_only_by_a_batch_that_needs_it():
    model = tiny("llama")
    engine = within(Limits(400, 16, 400, reserve=0.75), copy.deepcopy(model))
    drain(engine, [Row([1], max_tokens=1)])
    with torch.inference_mode():
        table = engine.cache.tables[0]
        table[1:] = torch.nan
    for first in range(2, 12):
        drain(engine, [Row([first] * 30, max_tokens=2)])
    assert table[100:].isnan().all()
    for row in drain(engine, [Row([first] * 30, max_tokens=2) for first in range(20, 28)]):
        assert_matches_oracle(model, row)
    assert not table[:240].isnan().any()


@pytest.mark.parametrize(("slots", "reserve"), [(500, 0), (2000, 0.9)])
def test_a_chat_keeps_the_history_of_the_seat_that_waits(slots, reserve):
    engine = within(Limits(slots, 16, 400, reserve), tiny("llama"))

    def tokens_computed(paired):
        generator, computed = random.Random(paired), 0
        views = {trial: [generator.choices(range(300), k=30) for _ in "ab"] for trial in range(10)}
        turns = dict.fromkeys(views, 0)

        def speak(trial):
            engine.add(Row(list(views[trial][turns[trial] % 2]), max_tokens=5, priority=trial, paired=paired))

        for trial in views:
            speak(trial)
        while engine.busy:
            for row in engine.step():
                computed += row.computed
                turns[row.priority] += 1
                for view in views[row.priority]:
                    view += row.generated
                if turns[row.priority] < 8:
                    speak(row.priority)
        return computed

    unaware, aware = tokens_computed(False), tokens_computed(True)
    each_token_once = 10 * 2 * (30 + 8 * 5)
    assert aware < 1.3 * each_token_once < 0.7 * unaware


def test_fused_layers_give_their_own_outputs_whatever_each_is_given():
    attention = tiny("qwen2").cpu().model.layers[0].self_attn
    for layer in (attention.q_proj, attention.k_proj, attention.v_proj):
        layer.bias.normal_()
    prepack(fused := copy.deepcopy(attention))
    one, other = torch.randn(2, 1, 5, 64)
    for name, inputs in (("k", one), ("q", one), ("q", one), ("v", other), ("k", one)):
        torch.testing.assert_close(getattr(fused, f"{name}_proj")(inputs), getattr(attention, f"{name}_proj")(inputs))


def test_the_padded_engine_matches_the_oracle():
    model = tiny("gemma2")
    for row in drain(PaddedEngine(Network(copy.deepcopy(model)), Limits(900, 16, 1)), mixed_rows()):
        assert_matches_oracle(model, row)


def test_an_architecture_that_does_not_fit_falls_back_and_says_so(caplog):
    model = tiny("lfm2", layer_types=["conv", "full_attention"] * 2)
    with caplog.at_level(logging.WARNING, "comity"):
        engine = start_engine(copy.deepcopy(model))
    assert isinstance(engine, PaddedEngine)
    assert "padded batches" in caplog.text
    for row in drain(engine, mixed_rows()[:12]):
        assert_matches_oracle(model, row)


def test_a_prefix_is_reused_under_the_same_steering_only():
    engine = start_engine(tiny("llama"))
    prompt = list(range(1, 51))
    drain(engine, [Row(prompt, steering(0), max_tokens=1)])
    same, longer, other = drain(
        engine,
        [
            Row(prompt, steering(0), max_tokens=1),
            Row([*prompt, 1, 2], steering(0), max_tokens=1),
            Row(prompt, steering(1), max_tokens=1),
        ],
    )
    assert (same.computed, longer.computed, other.computed) == (0, 2, 50)


def test_identical_requests_are_read_once_and_sampled_apart_by_their_own_seeds():
    def rows():
        return [Row(list(range(1, 41)), max_tokens=8, temperature=1.5, seed=seed) for seed in range(6)]

    together = drain(start_engine(tiny("llama")), rows())
    engine = start_engine(tiny("llama"))
    alone = [drain(engine, [row])[0] for row in rows()]
    assert [row.generated for row in together] == [row.generated for row in alone]
    assert len({tuple(row.generated) for row in together}) == 6
    assert sum(row.computed for row in together) <= 40 + 6 * 7


def test_sampling_follows_the_distribution_at_each_temperature():
    logits = torch.full((4000, 700), -torch.inf)
    logits[:, [3, 4, 650]] = torch.tensor([0.5, 0.2, 0.3]).log()
    for temperature, expected in ((1.0, [0.5, 0.2, 0.3]), (0.5, [25 / 38, 4 / 38, 9 / 38]), (0, [1, 0, 0])):
        rows = [Row([], temperature=temperature, seed=seed) for seed in range(4000)]
        tokens = Draw(rows, 700, Upload()).tokens(logits.clone()).tolist()
        assert [tokens.count(token) / 4000 for token in (3, 4, 650)] == pytest.approx(expected, abs=0.025)


def test_running_out_of_memory_shrinks_the_batch_and_goes_on():
    model = tiny("llama")
    engine = start_engine(copy.deepcopy(model))

    def small_memory(_module, inputs):
        if inputs[0].shape[1] > 30:
            raise torch.OutOfMemoryError

    engine.network.blocks[2].register_forward_pre_hook(small_memory)
    for row in drain(engine, mixed_rows()):
        assert_matches_oracle(model, row)
    assert engine.limits.step_tokens <= 30


def test_an_aborted_row_leaves_and_one_too_large_for_the_cache_gets_an_error():
    engine = within(Limits(64, 4, 16), tiny("llama"))
    aborted = Row([1, 2, 3], max_tokens=50)
    engine.add(aborted)
    engine.step()
    engine.abort(aborted)
    assert engine.step() == []
    assert not engine.busy
    large, fitting = drain(engine, [Row(list(range(1, 100)), max_tokens=1), Row([1] * 60, max_tokens=2)])
    assert "cache_gb" in large.error
    assert len(fitting.generated) == 2


def test_bfloat16_stays_on_the_fast_path_and_near_the_oracle():
    model = tiny("llama", initializer_range=0.05)
    engine = start_engine(copy.deepcopy(model).bfloat16())
    assert isinstance(engine, PackedEngine)
    for row in drain(engine, mixed_rows()):
        for branch, score in zip(row.branches, row.branch_scores, strict=True):
            assert score == pytest.approx(oracle_score(model, row, branch), abs=0.05)
