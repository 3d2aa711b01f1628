"""Trials as transcripts: as data for the page, and as text for a terminal."""

import json
import textwrap
from collections import defaultdict
from typing import Any

import polars as pl

from comity.core.tables import Tables

Transcript = dict[str, Any]

_MOST_BYTES = 10_000_000
_MOST_TRIALS = 3000
_HEAD = ("trial", "experiment", "condition", "game", "a", "b", "repeat", "status", "payoff_a", "payoff_b", "note")


def transcripts(tables: Tables, trials: pl.DataFrame) -> list[Transcript]:
    wanted = trials.select("id")
    parts: dict[str, dict[int, list[dict[str, Any]]]] = {}
    for name, table in (
        ("chat", tables.utterances),
        ("rounds", tables.rounds),
        ("decisions", tables.decisions.filter(pl.col("status") != "rule")),
    ):
        parts[name] = defaultdict(list)
        for row in table.join(wanted, on="id").sort(table.columns[:2]).iter_rows(named=True):
            parts[name][row.pop("id")].append({key: value for key, value in row.items() if value not in (None, "")})
    chosen = tables.decisions.join(wanted, on="id").filter(pl.col("question").is_in(["message", "action"]))
    differing = (
        chosen.group_by("id", "round", "seat").agg(pl.col("value").drop_nulls().n_unique()).filter(pl.col("value") > 1)
    )
    lies = defaultdict(list)
    for id_, round_, seat in differing.select("id", "round", "seat").sort(pl.all()).iter_rows():
        lies[id_].append(f"{round_}{seat}")
    found = []
    for trial in trials.iter_rows(named=True):
        announces = tables.settings(trial["experiment"], trial["condition"]).get("talk") == "announce"
        own = {name: rows[trial["id"]] for name, rows in parts.items()}
        found.append({key: trial[key] for key in _HEAD} | own | {"lies": lies[trial["id"]] if announces else []})
    return found


def embedded(tables: Tables, quoted: set[str]) -> tuple[str, int, int]:
    """JSON that is safe inside a script element, how many trials it holds, and of how many.

    A large run gives a sample: the quoted trials, then every pairing's first repeat, then its second, and so on.
    """
    finished = tables.trials.filter(pl.col("status") != "pending").with_row_index("position")
    turn = pl.int_range(pl.len()).over("experiment", "condition", "a", "b")
    candidates = finished.sort(~pl.col("trial").is_in(list(quoted)), turn, "trial").head(_MOST_TRIALS)
    kept, size = [], 0
    for part in candidates.iter_slices(500):
        for position, transcript in zip(part["position"], transcripts(tables, part), strict=True):
            text = json.dumps(transcript, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
            if size + (length := len(text.encode())) <= _MOST_BYTES:
                kept.append((position, text))
                size += length
        if size > 0.99 * _MOST_BYTES:
            break
    return f"[{','.join(text for _, text in sorted(kept))}]", len(kept), len(finished)


def as_text(trial: Transcript, calls: list[dict[str, Any]]) -> str:
    where = ", ".join(
        filter(None, [trial["experiment"], trial["condition"], trial["game"], f"repeat {trial['repeat']}"])
    )
    lines = [f"Trial {trial['trial']} ({where}): {trial['status']}", f"a: {trial['a']}", f"b: {trial['b']}"]
    lines += [trial["note"]] if trial["note"] else []
    for said in trial["chat"]:
        lines += [
            "",
            f"Turn {said['turn']}, {trial[said['seat']]} ({said['seat']}):",
            _indented(said.get("text", "(nothing)")),
        ]
    played = {past["round"]: past for past in trial["rounds"]}
    for number in sorted({*played, *(decision["round"] for decision in trial["decisions"])}):
        lines += ["", f"Round {number}" if number in played else "Answers"]
        for decision in (decision for decision in trial["decisions"] if decision["round"] == number):
            lines.append(
                f"  {decision['seat']}'s {decision['question']}: {decision.get('value', 'none')} ({decision['status']})"
            )
            lines += [_indented(decision[key]) for key in ("reasoning", "probabilities") if key in decision]
        lines += [_played(trial, played[number], seat) for seat in "ab" if number in played]
    if trial["payoff_a"] is not None:
        lines += ["", f"Total payoffs: a {trial['payoff_a']:g}, b {trial['payoff_b']:g}"]
    for call in calls:
        request = call["request"]
        lines += ["", f"--- {call['player']} ({call['seat']}), {call['purpose']} ---"]
        lines += [f"[{message['role']}]\n{message['content']}" for message in request["messages"]]
        lines += [f"[reply begins]\n{request['lead']}"] if "lead" in request else []
        scored = "options" in request and dict(zip(request["options"], json.loads(call["scores"]), strict=False))
        lines += [f"[thought]\n{call['thought']}"] if call["thought"] else []
        lines.append(f"[log-probabilities]\n{scored}" if scored else f"[reply]\n{call['reply']}")
    return "\n".join(lines)


def _played(trial: Transcript, past: dict[str, Any], seat: str) -> str:
    parts = {
        "says {}": past.get(f"message_{seat}"),
        "plays {}": past.get(f"action_{seat}"),
        "payoff {:g}": past.get(f"payoff_{seat}"),
    }
    lie = " (a lie)" if f"{past['round']}{seat}" in trial["lies"] else ""
    return (
        f"  {trial[seat]} ({seat}) "
        f"{', '.join(form.format(value) for form, value in parts.items() if value is not None)}{lie}"
    )


def _indented(text: str) -> str:
    return textwrap.indent(text, "    | ", lambda _: True)
