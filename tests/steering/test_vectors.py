"""Vectors as numbers and as files. No model is needed."""

import json
from dataclasses import replace

import gguf
import numpy as np
import pytest

from comity import ComityError
from comity.core.requests import Checkpoint
from comity.steering.llama_cpp import read_gguf, write_gguf
from comity.steering.questionnaire import INVENTORY, balanced_effect, read_questionnaire
from comity.steering.recipes import Recipe, choose_layers, make_recipe
from comity.steering.training import directions, random_like
from comity.steering.vectors import Vector, load_vector, mix

MODEL = Checkpoint("some/model", "abc", depth=4, width=3, dtype="float32")
VECTOR = Vector("kind", "some/model", "abc", np.eye(4, 3, -1, dtype="f"), np.array([0, 2, 3, 0], "f"), np.ones(4, "f"))


@pytest.mark.parametrize(
    ("layers", "expected"), [("50%-90%", range(20, 36)), ("2-4", [2, 3, 4]), ("7,-1", [7, 39]), ((-5, 3), [3, 35])]
)
def test_layers_by_fraction_range_or_list(layers, expected):
    assert choose_layers(layers, 40) == tuple(expected)


def test_the_uncentred_direction_finds_what_centred_pca_removes():
    rng = np.random.default_rng(0)
    differences = (np.eye(16)[0] * 3 + rng.normal(size=(200, 1, 16)) * (1 + np.eye(16)[1])).astype("f")
    along = {method: directions(differences, method)[0, 0] for method in ("svd", "mean", "pca")}
    assert along["svd"] > 0.95 and along["mean"] > 0.95 and along["pca"] < 0.3
    assert directions(-differences, "svd")[0, 0] < -0.95


def test_a_mix_adds_vectors_at_their_strengths_and_random_matches_the_dose():
    other = random_like(VECTOR, Recipe("random"))
    assert [np.linalg.norm(offset) for offset in other.offsets.values()] == pytest.approx([2, 3])
    assert other.key == random_like(VECTOR, Recipe("random")).key != random_like(VECTOR, Recipe("random", seed=1)).key
    assert mix([(VECTOR, -0.5), (other, 2)]).offsets[1] == pytest.approx(np.array([-1, 0, 0]) + 2 * other.offsets[1])
    assert mix([(VECTOR, 0)]) is None


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-5], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data.replace(np.float32(3).tobytes(), np.float32(4).tobytes()), "checksum"),
        (lambda data: data.replace(b'format\\": 1', b'format\\": 9'), "newer version"),
    ],
)
def test_a_damaged_or_newer_vector_file_is_named_as_such(tmp_path, damage, words):
    VECTOR.save(path := tmp_path / "kind.safetensors")
    assert load_vector(path).key == VECTOR.key
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ComityError, match=words):
        load_vector(path)


def test_a_vector_for_another_model_is_refused():
    VECTOR.check_fits(replace(MODEL, id="a/copy/in/a/folder"))
    for other, words in (
        (replace(MODEL, width=5), "3 wide.*5 wide"),
        (replace(MODEL, id="x", revision="y"), "another model"),
    ):
        with pytest.raises(ComityError, match=words):
            VECTOR.check_fits(other)


def test_gguf_holds_only_the_steered_blocks_with_the_dose_and_reads_back(tmp_path):
    write_gguf(VECTOR, path := tmp_path / "kind.gguf", strength=-2)
    assert {t.name: t.data.tolist() for t in gguf.GGUFReader(path).tensors} == {
        "direction.1": [-4, 0, 0],
        "direction.2": [0, -6, 0],
    }
    assert read_gguf(path, "kind", MODEL, "2-3", -0.5).offsets.keys() == {2}
    assert read_gguf(path, "kind", MODEL, None, -0.5).offsets[2].tolist() == [0, 3, 0]
    with pytest.raises(ComityError, match="another model"):
        read_gguf(path, "kind", replace(MODEL, width=5), None, 1)
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(ComityError, match="damaged"):
        read_gguf(path, "kind", MODEL, None, 1)


@pytest.mark.parametrize(
    "content",
    [
        'high,low\n"Sí, now",No\n',
        "Our pairs\n\nPositive;Negative\r\nSí, now;No\r\n",
        '[{"high": "Sí, now", "low": "No"}]',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_pairs_file_reads_the_same_however_it_was_saved(tmp_path, content, encoding):
    (path := tmp_path / "pairs.txt").write_bytes(content.encode(encoding))
    assert make_recipe("eager", pairs=path).pairs == (("Sí, now", "No"),)


@pytest.mark.parametrize(
    ("content", "words"), [("", "empty"), ("high,low\n", "empty"), ("[]", "empty"), ("high,low\nx,", "row 2")]
)
def test_an_empty_or_lopsided_pairs_file_gets_a_clear_error(tmp_path, content, words):
    (path := tmp_path / "pairs.json").write_text(content)
    with pytest.raises(ComityError, match=words):
        make_recipe("eager", pairs=path.rename(path.with_suffix(".csv")) if "high" in content else path)


def test_questionnaires_are_keyed_both_ways_and_read_from_json_too(tmp_path):
    assert len({(item.trait, item.keyed) for item in read_questionnaire(INVENTORY)}) == 10
    (path := tmp_path / "items.json").write_text(json.dumps([{"text": "Am tidy", "domain": "C", "keyed": "minus"}]))
    assert read_questionnaire(path) == [("I am tidy.", "conscientiousness", -1)]
    path.write_text(json.dumps([{"text": "Am tidy", "domain": "", "keyed": "plus"}]))
    with pytest.raises(ComityError, match="item 1: the item has no scale"):
        read_questionnaire(path)


def test_agreeing_with_everything_is_not_taken_for_a_trait_when_items_are_lost():
    generator, keys = np.random.default_rng(0), [1] * 5 + [-1] * 3
    found = [balanced_effect([(key, 0.3 + 2 * key + generator.normal(0, 0.4)) for key in keys]) for _ in range(500)]
    assert np.mean(found, 0)[[0, 3]] == pytest.approx([0.3, 2], abs=0.03)
    assert np.mean([each.low <= 0.3 <= each.high for each in found]) >= 0.93
    assert np.mean([each.high - each.low for each in found]) < 1


def test_items_of_one_keying_give_a_plain_mean_and_no_acquiescence():
    found = balanced_effect([(-1, 1.0), (-1, 2.0)])
    assert (found.effect, found.low < 1, np.isnan(found.acquiescence)) == (1.5, True, True)
    assert np.isnan(balanced_effect([])).all()
