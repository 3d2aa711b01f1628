import csv
import io
import subprocess
import sys

import pytest
from kit import command
from kit.mock_server import error

STUDY = """
[[experiments]]
game = "prisoners-dilemma"
a = ["random-0.1", "random-0.9"]
b = "tit-for-tat"

[[claims]]
metric = "cooperation"
player = "random-0.1"
versus = "random-0.9"
expect = "higher"
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").write_text(STUDY)
    return tmp_path


def test_run_export_show_and_report_work_together(here):
    done = command("run", "mine.toml", "--check")
    assert (done.returncode, "supported" in done.stdout, "report.html" in done.stderr) == (0, True, True)
    trials = list(csv.DictReader(io.StringIO(command("export", "runs/mine", "--table", "trials").stdout)))
    assert len(trials) == 40
    assert "Round 10" in command("show", "runs/mine", trials[0]["trial"][:8]).stdout
    assert command("run", "mine.toml", "--check", "--set", "claims.1.expect=lower").returncode == 3
    assert command("report", "runs/mine", "--check").returncode == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "mine.tml"], 'Did you mean "mine.toml"'),
        (["run", "mine.toml", "--out", "."], "holds other things"),
        (["run", "mine.toml", "--set", "seed"], "KEY=VALUE"),
        (["run", "mine.toml", "--only", "prisoner"], 'Did you mean "prisoners-dilemma"'),
        (["run", "who-is-who"], "OPENROUTER_API_KEY"),
        (["report", "."], "not a run's folder"),
        (["new", "persnality"], 'Did you mean "personality"'),
        (["vector", "export", "mine.toml"], "not a Comity vector"),
    ],
    ids=range(8),
)
def test_bad_input_exits_with_2_and_touches_nothing(here, arguments, words):
    done = command(*arguments)
    assert (done.returncode, done.stdout, words in done.stderr) == (2, "", True), done.stderr
    assert [path.name for path in here.iterdir()] == ["mine.toml"]


def test_new_prints_a_study_that_a_dry_run_accepts_without_writing_anything(here):
    (here / "new.toml").write_text(command("new").stdout)
    assert "setup-1" in command("run", "new.toml", "--dry-run").stdout
    assert not (here / "runs").exists()


def test_help_loads_nothing_heavy_and_rule_players_need_no_torch(here):
    code = """
import sys, comity, comity.cli.main
assert not {"torch", "polars", "numpy", "pydantic"} & set(sys.modules)
assert all(hasattr(comity, name) for name in comity.__all__)
comity.run("mine.toml", report=False).table("metrics")
assert not {"torch", "transformers", "ray", "openai"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_model_that_cannot_be_found_exits_with_2_before_any_trial(here, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = command("run", "quickstart", "--set", "models.smol.id=nobody/nothing")
    assert (done.returncode, "Check the spelling" in done.stderr, (here / "runs").exists()) == (2, True, False)


def test_a_run_in_which_nothing_could_be_played_exits_with_1_and_still_reports(here, server):
    server.script, server.scripts_checks = lambda _: error(401, "Wrong key"), True
    changes = [f"--set=models.*.base_url={server.url}", "--set=experiments.*.repeats=1"]
    done = command("run", "identity-effect", "--check", *changes)
    assert (done.returncode, "Wrong key" in done.stderr, len(server.requests)) == (1, True, 2)
    assert "32 of 32 trials have yet to run" in (here / "runs/identity-effect/report.html").read_text("utf-8")
