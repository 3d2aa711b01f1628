"""Trials as transcripts: as data for the page, and as text for a terminal."""

import json
import math
import textwrap
from itertools import groupby
from typing import Any

import polars as pl

from comity.core.tables import Tables

Transcript = dict[str, Any]

_MOST_BYTES = 10_000_000
_MOST_TRIALS = 3000
_HEAD = ("trial", "experiment", "condition", "game", "repeat", "status", "note")


def transcripts(tables: Tables, trials: pl.DataFrame) -> list[Transcript]:
    """Each has its `seats`, what was `said`, its models' `decisions` and its `moves`, of which some may be a `lie`."""
    wanted, conditions = trials.select("id"), tables.study.conditions
    announcing = [
        one["id"]
        for one in trials.to_dicts()
        if conditions[one["experiment"], one["condition"]].settings.talk == "announce"
    ]
    chosen = tables.decisions.filter(pl.col("id").is_in(announcing), pl.col("question").is_in(["message", "action"]))
    lies = chosen.group_by("id", "round", "seat").agg(
        lie=pl.when(pl.col("value").drop_nulls().n_unique() > 1).then(True)
    )
    moves = tables.moves.join(wanted, on="id").join(lies, on=["id", "round", "seat"], how="left")
    found: dict[int, Transcript] = {one["id"]: {key: one[key] for key in _HEAD} for one in trials.to_dicts()}
    for name, table in (
        ("seats", tables.seats),
        ("said", tables.utterances.sort("turn")),
        ("decisions", tables.decisions.join(wanted, on="id").filter(pl.col("status") != "rule").sort("number")),
        ("moves", moves.sort("round", pl.col("seat").str.len_bytes(), "seat")),
    ):
        for transcript in found.values():
            transcript[name] = []
        for row in table.join(wanted, on="id", maintain_order="left").iter_rows(named=True):
            found[row.pop("id")][name].append({key: value for key, value in row.items() if value not in (None, "")})
    return list(found.values())


def embedded(tables: Tables, quoted: set[str]) -> tuple[str, int, int]:
    """JSON that is safe inside a script element, how many trials it holds, and of how many.

    A large run gives a sample: the quoted trials, then every pairing's first repeat, then its second, and so on.
    """
    first = tables.seats.filter(seat="a")
    finished = tables.trials.filter(pl.col("status") != "pending").join(first, on="id", maintain_order="left")
    finished = finished.with_row_index("position")
    turn = pl.int_range(pl.len()).over("experiment", "condition", "player", "partner")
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
    names = {one["seat"]: f"{one['player']} ({one['seat']})" for one in trial["seats"]}
    lines = [f"Trial {trial['trial']} ({where}): {trial['status']}"]
    lines += [f"{one['seat']}: {one['player']}" for one in trial["seats"]] + ([trial["note"]] if trial["note"] else [])
    spoken = {(said["round"], said["seat"], said.get("text")) for said in trial["said"] if "seat" in said}
    events = [(said["round"], said["number"], _said(said, names)) for said in trial["said"]]
    events += [
        (made["round"], made["number"], _decided(made))
        for made in trial["decisions"]
        if (made["round"], made["seat"], made.get("value", "")) not in spoken
    ]
    events += [(move["round"], math.inf, [_played(move, names, spoken)]) for move in trial["moves"]]
    for round_, within in groupby(sorted(events, key=lambda event: event[:2]), key=lambda event: event[0]):
        lines += ["", f"Round {round_}" if round_ else "Chat", *(line for event in within for line in event[2])]
    if totals := [f"{one['seat']} {one['payoff']:g}" for one in trial["seats"] if "payoff" in one]:
        lines += ["", f"Total payoffs: {', '.join(totals)}"]
    for call in calls:
        request = call["request"]
        lines += ["", f"--- {call['player']} ({call['seat']}), {call['purpose']} ---"]
        lines += [f"[{message['role']}]\n{message['content']}" for message in request["messages"]]
        lines += [f"[reply begins]\n{request['lead']}"] if "lead" in request else []
        scored = "options" in request and dict(zip(request["options"], json.loads(call["scores"]), strict=False))
        lines += [f"[thought]\n{call['thought']}"] if call["thought"] else []
        lines.append(f"[log-probabilities]\n{scored}" if scored else f"[reply]\n{call['reply']}")
    return "\n".join(lines)


def _said(said: dict[str, Any], names: dict[str, str]) -> list[str]:
    to = said.get("audience", "").split()
    private = f", to {' and '.join(to)} only" if to and {*to, said.get("seat")} < {*names, said.get("seat")} else ""
    speaker = names.get(said.get("seat", ""), "The game")
    return [f"  Turn {said['turn']}, {speaker}{private}:", _indented(said.get("text", "(nothing)"))]


def _decided(made: dict[str, Any]) -> list[str]:
    heading = f"  {made['seat']}'s {made['question']}: {made.get('value', 'none')} ({made['status']})"
    return [heading, *(_indented(made[key]) for key in ("reasoning", "probabilities") if key in made)]


def _played(move: dict[str, Any], names: dict[str, str], spoken: set[tuple[Any, ...]]) -> str:
    message = None if (move["round"], move["seat"], move.get("message")) in spoken else move.get("message")
    parts = {"says {}": message, "plays {}": move.get("action"), "payoff {:g}": move.get("payoff")}
    played = ", ".join(form.format(value) for form, value in parts.items() if value is not None)
    return f"  {names[move['seat']]} {played or 'makes no move'}{' (a lie)' if 'lie' in move else ''}"


def _indented(text: str) -> str:
    return textwrap.indent(text, "    | ", lambda _: True)
