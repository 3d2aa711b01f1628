"""Vectors that others publish as .pt, .npy and .npz, and ours in the same forms."""

import argparse
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import comity
from comity import ComityError
from comity.cli.main import app
from comity.core.requests import Checkpoint
from comity.steering.layouts import read_layout
from comity.steering.vectors import Vector, load_vector

MODEL = Checkpoint("maker/Model-1B", "abc", depth=4, width=3, dtype="float32")
ROWS = np.arange(1, 16, dtype="f").reshape(5, 3)
ONE = ROWS[0]


def saved(folder, name, content):
    path = folder / name
    if name.endswith(".npy"):
        np.save(path, content)
    elif name.endswith(".npz"):
        np.savez(path, **content) if isinstance(content, dict) else np.savez(path, content)
    else:
        torch.save(tensors(content), path)
    return path


def tensors(content):
    if isinstance(content, dict):
        return {name: tensors(value) for name, value in content.items()}
    return torch.tensor(content) if isinstance(content, np.ndarray) else content


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("v.npy", ONE.astype("f2"), {"layers": "1-2"}, {1: 0, 2: 0}),
        ("v.npz", ONE, {"layers": "2"}, {2: 0}),
        ("v.PT", torch.tensor(ONE[None, None]).bfloat16().requires_grad_(), {"layers": "3"}, {3: 0}),
        ("v.npy", ROWS[:4], {"numbering": "blocks"}, {0: 0, 1: 1, 2: 2, 3: 3}),
        ("v.npy", ROWS[:4], {"numbering": "Hidden_States"}, {0: 1, 1: 2, 2: 3}),
        ("v.pt", ROWS[:, None], {"layers": "1,3"}, {1: 2, 3: 4}),
        ("v.pt", list(torch.tensor(ROWS)), {"layers": "0"}, {0: 1}),
        ("v.pt", {2: ONE, 1: ROWS[1]}, {"numbering": "blocks"}, {1: 1, 2: 0}),
        ("v.pt", {-1: ONE, -3: ROWS[1]}, {}, {1: 1, 3: 0}),
        ("v.npz", {"layer_4": ONE}, {"numbering": "hidden-states"}, {3: 0}),
        ("v.npz", {"model.layers.2": ONE, "blocks.2.hook_resid_pre": ROWS[1]}, {}, {1: 1, 2: 0}),
        ("v.pt", {"model_name": "model-1b", "directions": {"1": ONE}}, {"numbering": "blocks"}, {1: 0}),
        ("v.npz", {"layer": 2, "vector": ONE}, {"numbering": "hidden-states"}, {1: 0}),
    ],
)
def test_each_direction_lands_on_its_block(tmp_path, name, content, options, expected):
    vector = read_layout(
        saved(tmp_path, name, content), "v", MODEL, options.get("layers"), -2, options.get("numbering")
    )
    assert vector.offsets == {block: pytest.approx(-2 * ROWS[row]) for block, row in expected.items()}


@pytest.mark.parametrize(
    ("name", "content", "numbering", "words"),
    [
        ("v.npy", ONE, None, "one vector.*--layers"),
        ("v.npy", ROWS[:4], None, "does not say how its layers are numbered"),
        ("v.pt", {1: ONE}, None, "does not say how its layers are numbered"),
        ("v.npy", ROWS, "blocks", "layer 0 is the embeddings.*Remove --numbering"),
        ("v.npy", ROWS, "block", 'Did you mean "blocks"'),
        ("v.npy", ROWS[:2], "blocks", "2 rows.*4 blocks"),
        ("v.npy", ROWS.T, "blocks", r"shape \[3, 5\].*another model"),
        ("v.npy", ROWS * np.nan, None, "block 0.*finite"),
        ("v.npy", ROWS * 0, None, "no usable direction"),
        ("v.npy", np.array(["a", "b", "c"]), None, "of numbers"),
        ("v.pt", {4: ONE}, "blocks", "layer 4.*numbered the other way"),
        ("v.pt", {3: ONE, -1: ONE}, "blocks", "two vectors for block 3"),
        ("v.pt", {1: ROWS}, "blocks", "5 vectors"),
        ("v.pt", {}, "blocks", "no vector"),
        ("v.npz", {"model.layers.1.mlp": ONE}, "blocks", "does not name the output of a block"),
        ("v.npz", {"kind": ONE, "cruel": ONE}, "blocks", '"kind"'),
        ("v.pt", {"model": "maker/Model-1B-Base", 1: ONE}, "blocks", "made for maker/Model-1B-Base"),
        ("v.pt", argparse.Namespace(), None, "pickled"),
        ("v.npy", {1: ONE}, None, "pickled"),
        ("v.pt", torch.zeros(1).expand(10**6, 10**6), None, "100 MB"),
    ],
)
def test_a_file_that_is_ambiguous_or_for_another_model_is_refused(tmp_path, name, content, numbering, words):
    with pytest.raises(ComityError, match=words):
        read_layout(saved(tmp_path, name, content), "v", MODEL, None, 1, numbering)


@pytest.mark.parametrize("name", ["v.pt", "v.npy", "v.npz"])
def test_a_damaged_file_is_named_as_such(tmp_path, name):
    data = (path := saved(tmp_path, name, ROWS)).read_bytes()
    for damaged in (data[:-30], b"", b"<html>Not found</html>"):
        path.write_bytes(damaged)
        with pytest.raises(ComityError, match="damaged"):
            read_layout(path, "v", MODEL, None, 1, None)


def test_an_archive_that_unpacks_to_too_much_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("comity.steering.array_files._MOST_BYTES", 2**20)
    with zipfile.ZipFile(path := tmp_path / "v.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("1.npy", bytes(2**21))
    with pytest.raises(ComityError, match="more than 1 MB"):
        read_layout(path, "v", MODEL, None, 1, "blocks")


@pytest.fixture
def kind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "model").mkdir()
    (folder / "model.safetensors").touch()
    (folder / "config.json").write_text(json.dumps({"num_hidden_layers": 4, "hidden_size": 3}))
    vector = Vector("kind", "m", "abc", np.eye(4, 3, -1, dtype="f"), np.array([0, 2, 3, 0], "f"), np.ones(4, "f"))
    vector.save(tmp_path / "kind.safetensors")
    return "kind.safetensors"


@pytest.mark.parametrize("numbering", ["blocks", "hidden-states"])
@pytest.mark.parametrize("out", ["v.npy", "v.npz", "v.pt", "v.pt --layout matrix", "v.npz --layout matrix"])
def test_an_export_reads_back_by_the_commands(kind, out, numbering):
    for line in (f"export {kind} --strength -2 -o {out}", f"import {out.split()[0]} --model model"):
        done = CliRunner().invoke(app, ["vector", *line.split(), "--numbering", numbering], catch_exceptions=False)
        assert done.exit_code == 0
    back = load_vector(Path("v.safetensors"))
    assert {block: offset.tolist() for block, offset in back.offsets.items()} == {1: [-4, 0, 0], 2: [0, -6, 0]}


def test_an_export_is_what_torch_and_numpy_users_expect(kind):
    assert np.load(comity.export_vector(kind, "v.npy")).tolist() == [[0, 0, 0], [2, 0, 0], [0, 3, 0], [0, 0, 0]]
    assert list(torch.load(comity.export_vector(kind, "v.pt", numbering="hidden-states"))) == [2, 3]
    assert np.load(comity.export_vector(kind, "v.npy", layout="vector", layers="2")).tolist() == [0, 3, 0]
    assert load_vector(comity.import_vector(gguf=comity.export_vector(kind, "v.gguf"), model="model")).layers == [1, 2]
    for name, options, words in (
        ("v.npy", {"layout": "vector"}, "differs by block"),
        ("v.npy", {"layout": "dictionary"}, "cannot hold"),
        ("v.pt", {"layers": "0"}, "steers none"),
        ("v.gguf", {"numbering": "hidden-states"}, "GGUF"),
    ):
        with pytest.raises(ComityError, match=words):
            comity.export_vector(kind, name, **options)
