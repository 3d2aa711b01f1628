"""The processor's kernels against torch's plain operations. Only a kernel that is absent is skipped."""

import logging
import os
import shutil
import sys

import numpy as np
import pytest
import torch

from comity.models.local.attention.layouts import InPlace, Plain
from comity.models.local.attention.spans import Context, spans_of
from comity.models.local.cpu import compiled, int8, kernels
from comity.models.local.transfer import Upload

CPU = torch.device("cpu")
needs_gcc = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="there is no GCC")


def lacks(packer, dtype):
    if packer is kernels.panels:
        return not compiled.has("AVX512BF16" if dtype == torch.bfloat16 else "AVX2")
    return not (torch.backends.mkl if packer is kernels.mkl else torch.backends.mkldnn).is_available()


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("packer", "dtype"),
    [
        *((each, torch.float32) for each in (kernels.onednn, kernels.mkl, kernels.panels)),
        (kernels.panels, torch.bfloat16),
    ],
)
@pytest.mark.parametrize(("packing", "running"), [(1, 2), (2, 1), (2, 7)])
def test_a_packed_weight_serves_any_number_of_rows_and_threads(packer, dtype, packing, running, set_threads):
    if lacks(packer, dtype):
        pytest.skip("this processor or this build of torch lacks the kernel")
    assert kernels.works(packer, dtype)
    torch.manual_seed(0)
    for width in (192, 65):
        layer = torch.nn.Linear(960, width).requires_grad_(False).to(dtype)
        set_threads(packing)
        product = packer(layer.weight, layer.bias)
        set_threads(running)
        for rows in (1, 7, 120, 193, 1000):
            inputs = torch.randn(1, rows, 1920).to(dtype)[..., ::2]
            torch.testing.assert_close(
                product(inputs), layer(inputs), atol=1e-4 if dtype == torch.float32 else 0.02, rtol=0
            )


@pytest.mark.skipif(lacks(kernels.mkl, torch.float32), reason="this build of torch has no MKL")
@pytest.mark.parametrize(("width", "asked"), [(65, ""), (64, "plain")])
def test_a_layer_that_our_kernel_does_not_serve_gets_mkl_on_intel(width, asked, monkeypatch):
    monkeypatch.setenv("COMITY_KERNELS", asked)
    monkeypatch.setattr(kernels, "_cpu_name", lambda: "Intel(R) Xeon(R)")
    monkeypatch.setattr(kernels, "_best_in_torch", kernels._best_in_torch.__wrapped__)
    assert kernels.panels(torch.ones(width, 64), None).__qualname__.startswith("mkl.")


def test_a_kernel_that_answers_wrongly_is_not_used():
    assert kernels.works(lambda weight, bias: lambda inputs: inputs @ weight.T + bias, torch.float32)
    assert not kernels.works(lambda weight, bias: lambda inputs: inputs @ weight.T - bias, torch.float32)


def random_step(rng, slots):
    """Contexts that share beginnings, and for each new token every slot that it is to see."""
    contexts, seen, trunks = [], [], [np.empty(0, int)]
    unused = iter(rng.permutation(slots))
    for _ in range(12):
        begun = trunks[rng.integers(len(trunks))]
        own = [next(unused) for _ in range(rng.choice([1, 2, 17, 70, 150]))]
        trunks.append(trunk := np.append(begun[: rng.choice([10, 64, 500])], own).astype(np.int32))
        count = min(len(own), rng.choice([0, 1, 1, 1, 2, 3, 9, 60]))
        tokens = list(range(len(seen), len(seen) + count))
        seen += [trunk[: len(trunk) - count + 1 + n] for n in range(count)]
        way, branches = [], []
        for _ in range(rng.choice([0, 0, 3]) if count else 2):
            way = [*way, next(unused)]
            branches.append((len(seen), way))
            seen.append(np.append(trunk, way))
        contexts.append(Context(trunk, tokens, branches))
    return contexts, seen


@pytest.mark.parametrize("layout", [pytest.param(InPlace, marks=needs_gcc), Plain])
@pytest.mark.parametrize(
    ("dtype", "fold", "width"), [(torch.float32, 2, 32), (torch.float32, 1, 96), (torch.bfloat16, 3, 64)]
)
def test_attention_over_spans_is_attention_over_each_tokens_context(layout, dtype, fold, width, set_threads):
    if layout is InPlace and dtype == torch.bfloat16 and not compiled.has("AVX512BF16"):
        pytest.skip("this processor has no bfloat16")
    for seed, window, cap in ((0, None, None), (1, None, 3.0), (2, 40, None), (3, 100, 3.0), (4, None, None)):
        set_threads(2 if seed == 4 else 1)
        torch.manual_seed(seed)
        contexts, seen = random_step(np.random.default_rng(seed), 2000)
        # Slots that hold no token may hold anything.
        table, used = torch.full((2000, 3, 2 * width), torch.nan, dtype=dtype), np.concatenate(seen)
        table[used] = torch.randn(len(used), 3, 2 * width).to(dtype)
        query = (3 * torch.randn(3 * fold, len(seen), width)).to(dtype).transpose(0, 1)
        found = layout(spans_of(contexts, window), window, Upload(), CPU).attend(query, table, width**-0.5, cap)
        for asked, slots, answer in zip(query.float(), seen, found.float(), strict=True):
            keys, values = table[slots[-(window or 0) :]].float().repeat_interleave(fold, 1).split(width, -1)
            scores = (keys * asked).sum(-1, keepdim=True) * width**-0.5
            expected = ((torch.tanh(scores / cap) * cap if cap else scores).softmax(0) * values).sum(0)
            torch.testing.assert_close(answer, expected, atol=2e-5 if dtype == torch.float32 else 0.06, rtol=0)


@needs_gcc
@pytest.mark.parametrize("longest", [float("inf"), 150.0])
def test_the_compiled_rounding_to_int8_is_the_plain_one(longest, monkeypatch):
    inputs = torch.randn(9, 192, generator=torch.Generator().manual_seed(0))
    inputs[0] = 0
    whole, scales = int8.rounded(inputs, 63, longest)
    monkeypatch.setenv("COMITY_KERNELS", "plain")
    plain, plain_scales = int8.rounded(inputs, 63, longest)
    torch.testing.assert_close(scales, plain_scales)
    assert (whole != plain).sum() <= 1


@pytest.mark.skipif(not compiled.has("AVX2"), reason="the kernel is for x86")
@pytest.mark.parametrize("rows", [1, 7, 200])
def test_int8_without_vnni_never_overflows_its_short_sums(rows, set_threads):
    """An input equal to a weight gives the largest sums, above all if one number dominates, since it spreads evenly."""
    set_threads(2)
    weight = torch.randn(256, 2560, generator=torch.Generator().manual_seed(0))
    weight[::2, ::512] = 1000
    inputs = torch.cat([weight[:rows], -weight[:rows]])
    error = int8._in_panels(False, weight, None)(inputs) - inputs @ weight.T
    assert (error / inputs.norm(dim=1)[:, None] / weight.norm(dim=1)).abs().max() < 0.01


@pytest.mark.skipif(not compiled.has("AVX512VNNI"), reason="the kernel is for VNNI")
@pytest.mark.parametrize("rows", [1, 7, 200])
def test_int8_with_vnni_makes_the_same_sums_as_onednn(rows, set_threads):
    set_threads(2)
    generator = torch.Generator().manual_seed(0)
    weight, bias, inputs = (torch.randn(size, generator=generator) for size in ((256, 2560), (256,), (rows, 2560)))
    ours, theirs = int8._in_panels(True, weight, bias), int8._onednn(127, weight, bias)
    assert torch.allclose(ours(inputs), theirs(inputs), atol=1e-3)


@pytest.fixture
def unbuilt(monkeypatch, tmp_path):
    """As in a new process, with an empty cache."""
    monkeypatch.setenv("COMITY_CACHE", str(tmp_path))
    monkeypatch.setattr(compiled, "_built", compiled._built.__wrapped__)
    monkeypatch.setattr(compiled, "_compiler", compiled._compiler.__wrapped__)
    return lambda: compiled.library("rounding.c", torch.empty(0))


def test_with_no_compiler_the_plain_path_serves(unbuilt, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("PATH", str(tmp_path))
    with caplog.at_level(logging.INFO, "comity"):
        assert unbuilt() is None
    assert "no GCC" in caplog.text


@needs_gcc
def test_gcc_is_found_under_a_versioned_name_when_gcc_is_another_compiler(unbuilt, monkeypatch, tmp_path):
    (tmp_path / "gcc-14").symlink_to(shutil.which("gcc"))
    (tmp_path / "gcc").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert unbuilt()


@needs_gcc
def test_a_kernel_is_kept_and_built_again_if_its_file_is_cut_short(unbuilt, tmp_path):
    assert unbuilt()
    (kept,) = tmp_path.glob("kernels/*.so")
    size = kept.stat().st_size
    kept.write_bytes(kept.read_bytes()[: size // 2])
    assert unbuilt()
    assert kept.stat().st_size == size
