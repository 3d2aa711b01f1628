"""No stale pass: a user's code has a new key when anything in it changes, and the same one when nothing does."""

import functools
import os
import shutil
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from kit import moves
from kit.agents import GAME, in_python

import comity
from comity.files.code.loading import from_file, passed_in

AGENT = "def reply(messages):\n    {}\n    return f'<ans>{{MOVE}}</ans>'\n"
LAYOUTS = {
    "beside": ("bot.py", {"bot.py": "from stance import MOVE\n" + AGENT.format("pass")}, "stance.py"),
    "late": ("bot.py", {"bot.py": AGENT.format("from stance import MOVE")}, "stance.py"),
    "through": (
        "bot.py",
        {"bot.py": "from go import MOVE\n" + AGENT.format("pass"), "go.py": "from lib.stance import *"},
        "lib/stance.py",
    ),
    "package": (
        "shop/bot.py",
        {"shop/bot.py": "from .stance import MOVE\n" + AGENT.format("pass"), "shop/__init__.py": ""},
        "shop/stance.py",
    ),
    "computed": (
        "bot.py",
        {"bot.py": "import importlib\nMOVE = importlib.import_module('sta' + 'nce').MOVE\n" + AGENT.format("pass")},
        "stance.py",
    ),
    "own path": (
        "bot.py",
        {
            "bot.py": "import sys\nsys.path.insert(0, __file__[:-6] + 'src')\nfrom stance import MOVE\n"
            + AGENT.format("pass")
        },
        "src/stance.py",
    ),
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edit_of_an_imported_module_runs_anew_and_the_runs_folder_has_a_copy(play, tmp_path, layout, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (main, files, module), home = LAYOUTS[layout], tmp_path / "code"
    # The same size and time, which is all that Python's bytecode cache looks at.
    for move, played in (("'cooperate'", "CCC"), ("'defect'   ", "DDD")):
        write(home, files | {module: f"MOVE = {move}"})
        os.utime(home / module, (1e9, 1e9))
        run = play(in_python(f"{home / main}:reply"), **GAME)
        assert moves(run, "action_a") == played
    keys = run.table("trials")["trial"].to_list()
    shutil.rmtree(home)
    again = comity.run(tmp_path / "run", tmp_path / "again", report=False)
    assert (moves(again, "action_a"), again.table("trials")["trial"].to_list()) == ("DDD", keys)


def test_two_releases_of_an_agent_each_get_their_own_modules_or_are_refused(play, tmp_path):
    def both(layout):
        for name, move in (("old", "cooperate"), ("new", "defect")):
            write(tmp_path / name, LAYOUTS[layout][1] | {"stance.py": f"MOVE = {move!r}"})
        models = {name: in_python(f"{tmp_path / name}/bot.py:reply")["bot"] for name in ("old", "new")}
        return play(models, a="old", b="new", rounds=1)

    run = both("beside")
    assert moves(run, "action_a") + moves(run, "action_b") == "CD"
    with pytest.raises(comity.ComityError, match="Import it at the top"):
        both("late")


def test_a_rules_imports_count_too_and_libraries_do_not(tmp_path):
    write(tmp_path, {"rule.py": "import json, numpy, comity\ndef rule(turn): pass"})
    assert from_file("rule.py:rule", tmp_path).modules == ()
    keys = set()
    for text in ("A = 1\n", "A = 1\r\n", "A = 2\n"):
        write(tmp_path, {"rule.py": "import stance\ndef rule(turn): pass"})
        (tmp_path / "stance.py").write_bytes(text.encode())
        keys.add(from_file("rule.py:rule", tmp_path).key)
    assert len(keys) == 2


@dataclass
class Limit:
    value: int

    def __hash__(self):
        return self.value


class Opaque:
    __slots__ = ("lock", "value")

    def __init__(self, value):
        self.value, self.lock = value, threading.Lock()

    def get(self):
        return self.value


def holding(value):
    return lambda turn: value


def in_the_middle(n):
    array = np.zeros(5000)
    array[2500] = n
    return array


HELD = [
    in_the_middle,
    Limit,
    Opaque,
    lambda n: [Opaque(0), Opaque(n)],
    lambda n: {"deep": (in_the_middle(n),)},
    lambda n: {Limit(n), Opaque(9), "a", "b"},
    lambda n: [{"a", "b", "c", str(n)}],
    lambda n: Opaque(n).get,
    lambda n: functools.partial(max, n),
    lambda n: functools.cache(holding(n)),
    lambda n: [holding(n)],
    lambda n: Path(str(n)),
    lambda n: type("Rule", (), {"limit": n}),
    lambda n: bytes([n]),
]


def keys_of(n):
    return [passed_in(holding(make(n)), agent=agent).key for make in HELD for agent in (False, True)]


def test_what_a_function_holds_changes_its_key_and_another_process_gives_the_same():
    assert [place for place, (one, two) in enumerate(zip(keys_of(1), keys_of(2), strict=True)) if one == two] == []
    script = f"import runpy; print(runpy.run_path({__file__!r})['keys_of'](1))"
    paths = os.pathsep.join(map(str, sys.path))
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": paths, "PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(printed) == 1


def test_what_cannot_be_told_is_refused():
    with pytest.raises(comity.ComityError, match="holds a generator"):
        passed_in(holding(move for move in "CD"))


PLAIN = """
import random, json
from random import choice
from math import floor
TABLE, NAMES = {"a": [1, 2.5, None], "b": ("x", True)}, {"p", "q"}
def helper(n=3, *, m=b"x"): return floor(n) + len(NAMES)
def make(limit):
    def rule(turn, fallback="defect"):
        return choice([fallback]) if helper() > limit or [n for n in TABLE] else random.random()
    return rule
rule = make(4)
"""


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="a key holds bytecode, which each Python has its own of")
def test_a_function_of_plain_values_has_its_released_key():
    exec(PLAIN, names := {"__name__": "script"})
    assert passed_in(names["rule"]).key == "9c23e0fe89585e2138e1"


DECLARED = """
import comity
@comity.game(seats=3, params={"pot": 6}, prompts={"rules": "Share {{ params.pot }}."})
async def share(seats, match):
    match.round(payoffs=[match.params["pot"] / len(seats)] * len(seats))
"""


def test_a_declared_game_plays_from_a_file_and_passed_in(play, tmp_path):
    write(tmp_path, {"share.py": DECLARED})
    exec(DECLARED, names := {"__name__": "script"})
    for out, game in (("file", f"{tmp_path}/share.py:share"), ("passed", names["share"])):
        assert play(in_python(holding("")), game=game, a="bot", out=out).table("moves")["payoff"].to_list() == [2, 2, 2]
