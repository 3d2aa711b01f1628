import asyncio

import numpy as np
import pytest

from comity import ComityError
from comity.core.keys import seed_of
from comity.core.requests import Checkpoint, Reply
from comity.steering.cache import VectorCache
from comity.steering.recipes import Recipe, make_recipe


class Noise:
    """Activations that follow from a request's words, or from nothing where these hold "same"."""

    def __init__(self):
        self.asked = []

    async def answer(self, request):
        self.asked.append(sentence := request.messages[0].content)
        await asyncio.sleep(0)
        seed = 0 if "same" in sentence else seed_of(request.key)
        return Reply(activations=np.random.default_rng(seed).normal(size=(4, 8)).astype("f"))


def obtain(folder, model, *recipes):
    checkpoint = Checkpoint("noise", str(folder), 4, 8, "float32")
    return asyncio.run(VectorCache(folder).obtain_all((recipe, model, checkpoint) for recipe in recipes))


KIND = make_recipe("kind", high="Be kind.", low="Be cruel.", dose=0.1)


def test_a_trait_that_others_follow_is_trained_once(tmp_path):
    model = Noise()
    found = obtain(tmp_path, model, Recipe("one", like=KIND), KIND, Recipe("two", like=KIND, seed=1))
    assert [vector.trait for vector in found] == ["one", "kind", "two"]
    assert len(model.asked) == 2 * len(KIND.contrasts())
    assert len(list(tmp_path.iterdir())) == 3


def test_a_trait_that_cannot_be_trained_does_not_lose_the_others(tmp_path):
    with pytest.raises(ComityError, match='"flat" give the model no difference'):
        obtain(tmp_path, Noise(), make_recipe("flat", high="The same.", low="All the same.", dose=0.1), KIND)
    assert [file.name.partition("-")[0] for file in tmp_path.iterdir()] == ["kind"]
