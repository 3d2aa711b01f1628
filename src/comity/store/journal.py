"""The journal of calls: every reply is stored as it arrives, and is never asked for again."""

import json
import time
import zlib
from typing import Any

from comity.core.calls import Call
from comity.core.requests import Reply, Request
from comity.store.database import Database


def find_reply(database: Database, call_id: str) -> Reply | None:
    row = database.execute(
        "SELECT reply, finish_reason, thought, scores, input_tokens, output_tokens, cost, details "
        "FROM calls WHERE call = ?",
        (call_id,),
    ).fetchone()
    if row is None:
        return None
    text, finish_reason, thought, scores, input_tokens, output_tokens, cost, details = row
    scored = tuple(json.loads(scores))
    return Reply(text, finish_reason, thought, scored, input_tokens, output_tokens, cost, json.loads(details))


def store_reply(database: Database, call_id: str, call: Call, request: Request, reply: Reply, charged: float) -> None:
    asked = zlib.compress(json.dumps(request.content).encode(), 1)
    said = (reply.text, reply.thought, reply.finish_reason, json.dumps(reply.scores))
    used = (reply.input_tokens, reply.output_tokens, reply.cost, charged, json.dumps(reply.details), time.time())
    with database:
        database.execute(f"INSERT INTO calls VALUES ({', '.join('?' * 18)})", (call_id, *call, asked, *said, *used))


def total_charged(database: Database) -> float:
    return float(database.execute("SELECT total(charged) FROM calls").fetchone()[0])


def count_calls(database: Database, owner: str) -> int:
    return int(database.execute("SELECT count(*) FROM calls WHERE owner = ?", (owner,)).fetchone()[0])


def exchanges(database: Database, *owners: str | None) -> list[dict[str, Any]]:
    """The calls of these owners in order, each with its exact request."""
    columns = ("seat", "player", "purpose", "reply", "thought", "scores", "request")
    found = []
    for owner in owners:
        for row in database.execute(f"SELECT {', '.join(columns)} FROM calls WHERE owner = ? ORDER BY rowid", (owner,)):
            call = dict(zip(columns, row, strict=True))
            found.append(call | {"request": json.loads(zlib.decompress(call["request"]))})
    return found
