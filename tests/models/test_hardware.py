"""How much the engine takes of a machine, and which weights it holds."""

import torch
from kit import SMALL

from comity.models.local import memory
from comity.models.local.model import LocalModel

GB = 2**30


def test_on_gpus_the_cache_and_the_batch_follow_the_free_memory_of_the_fullest(monkeypatch):
    free = {0: 50 * GB, 1: 2 * GB}
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free[device.index], 80 * GB))

    def limits(*gpus, cache_gb=None):
        need = memory.Need(frozenset(torch.device("cuda", n) for n in gpus), 24 * GB, 2**17, cache_gb)
        return memory.limits(need, [need])

    assert 25 * GB < limits(0).slots * 2**17 < 50 * GB
    assert limits(1).slots < limits(0, 1).slots < 4 * GB / 2**17
    assert limits(0, 1).step_tokens == limits(1).step_tokens < limits(0).step_tokens
    assert limits(0, cache_gb=1).slots == 2**13


def test_local_models_that_never_meet_are_not_held_at_once(play, monkeypatch):
    load, models, held = LocalModel._load, [], []

    def counting(model):
        load(model)
        models.append(model)
        held.append(sum(hasattr(each, "_engine") for each in models))

    monkeypatch.setattr(LocalModel, "_load", counting)
    two = {"one": {"id": SMALL, "cache_gb": 0.1}, "other": {"id": SMALL, "cache_gb": 0.2}}
    assert play(two, a=["one", "other"], b="always-defect", rounds=1, reasoning=0).left == 0
    assert held == [1, 1]
