"""The keys that a release gave. If one of these fails, every user would pay for their trials again."""

import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from kit import ROOT

import comity

KINDS = ROOT / "tests/data/format-1/kinds"
# The first trial of each experiment. The stored runs hold the keys of all the others.
KEYS = {
    "chats": {"guess": "a4ae05a73eae09a99674", "masked": "ba0aaa35380e1a99782e"},
    "hosted": {
        "dilemma": "87c33b277a1d97883515",
        "talk": "21e7c7d14844fedfbfa7",
        "neutral": "fa7a1cc7cd07bc3ebdab",
        "stag": "57f4ab7d9d4fab458b58",
        "chicken": "e08e3ffab11ee7ce6f5e",
        "trust": "6c774037a9d5ceb00e43",
    },
    "import": {"games": "9ac67ee7c9d773c57843", "talks": "6940cb39377a7731e644"},
    "local": {"direct": "2675fb0dfdd7d5d83bb7", "announce": "ea81b4d8d6e13668c745", "trust": "2b30877fae831836d7a1"},
    "own-game": {"ultimatum": "891906d10237b33a9356", "pitch": "feebda8c3b5c00fc18a0"},
    "rules": {"plain": "378eb5077c4cdc1fff1b", "announce": "132be83916221eea591f", "sexes": "739e81f76ead96e79a78"},
}
VECTORS = [
    "agreeableness-2868351dc495ab0426c7.safetensors",
    "calm-7c39f372d728dbea0b25.safetensors",
    "random-50f5e71980938e43dbac.safetensors",
]
STUDIES = [kind for kind in KEYS if kind != "import"]


def assert_exports_the_same(run, kind, *, but=()):
    for path in (KINDS / kind / "exported").iterdir():
        if path.stem not in but:
            expected = pl.read_parquet(path)
            assert run.table(path.stem).select(expected.columns).equals(expected), path.name


@pytest.mark.parametrize("kind", KEYS)
def test_a_released_run_opens_whole_and_reports(kind, tmp_path):
    run = comity.open_run(shutil.copytree(KINDS / kind, tmp_path / "run"))
    assert_exports_the_same(run, kind)
    assert run.report().exists()


@pytest.mark.parametrize("kind", STUDIES)
def test_a_released_run_resumes_with_the_same_keys_and_no_new_call_or_training(kind, tmp_path, caplog):
    folder = shutil.copytree(KINDS / kind, tmp_path / "run")
    run = comity.run(folder / "study.toml", report=False)
    assert (
        dict(run.table("trials").unique("experiment", keep="first").select("experiment", "trial").rows()) == KEYS[kind]
    )
    assert_exports_the_same(run, kind)
    assert "Loading" not in caplog.text
    assert sorted(path.name for path in folder.glob("vectors/*")) == (VECTORS if kind == "local" else [])


@pytest.mark.parametrize("kind", ["rules", "hosted", "chats", "own-game"])
def test_a_released_run_that_was_cut_short_is_played_again_from_its_journal_alone(kind, tmp_path):
    """Its server is long gone, so one changed word in a prompt, or one changed draw, fails this."""
    folder = shutil.copytree(KINDS / kind, tmp_path / "run")
    with closing(sqlite3.connect(folder / "run.db")) as database, database:
        database.execute("UPDATE trials SET status = 'pending'")
        for table in ("rounds", "decisions", "utterances", "measures"):
            database.execute(f"DELETE FROM {table}")
    run = comity.run(folder / "study.toml", report=False)
    # What is said within a game has since joined the utterances.
    assert_exports_the_same(run, kind, but=() if kind == "chats" else ["utterances"])


def test_a_released_vector_is_not_trained_again_for_a_new_trial(tmp_path, caplog):
    folder = shutil.copytree(KINDS / "local", tmp_path / "run")
    run = comity.run(folder / "study.toml", set={"experiments.direct.repeats": 3}, only="direct", report=False)
    assert len(run.table("trials").filter(experiment="direct", status="complete")) == 12
    assert "Loading" in caplog.text
    assert "Training" not in caplog.text
