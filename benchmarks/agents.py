"""Calls a second to an agent that takes 200 ms, at concurrency = 32, of an ideal 160: python benchmarks/agents.py

Each kind plays 320 games of 5 rounds, with the journal on disk. The time runs from the first call to the last reply.
"""

import json
import multiprocessing
import sqlite3
import tempfile
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import tomlkit

import comity

DELAY, CONCURRENCY, ANSWER = 0.2, 32, "<ans>cooperate</ans>"
AGENTS = f'''
import asyncio, time

def plain_function(messages):
    time.sleep({DELAY})
    return "{ANSWER}"

async def async_function(messages):
    await asyncio.sleep({DELAY})
    return "{ANSWER}"

class PlainClass:
    def __call__(self, text):
        return plain_function([])

class AsyncClass:
    async def __call__(self, text):
        return await async_function([])
'''


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(DELAY)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body := json.dumps({"text": ANSWER}).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def measure(name: str, model: dict[str, object]) -> None:
    experiment = {"game": "prisoners-dilemma", "a": "bot", "b": "random-0.5", "rounds": 5, "repeats": 320}
    study = {"models": {"bot": model | {"concurrency": CONCURRENCY}}, "experiments": [experiment]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bots.py").write_text(AGENTS)
        Path(folder, "study.toml").write_text(tomlkit.dumps(study))
        comity.run(Path(folder, "study.toml"), Path(folder, "run"), report=False)
        with closing(sqlite3.connect(Path(folder, "run/run.db"))) as database:
            calls, span = database.execute("SELECT count(*), max(time) - min(time) FROM calls").fetchone()
    rate = calls / (span + DELAY)
    print(
        f"{name:16} {calls:,} calls at {rate:.0f} a second: {rate * DELAY / CONCURRENCY:.0%} of the ideal", flush=True
    )


def main() -> None:
    server = Server(("127.0.0.1", 0), Service)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    for name in ("plain_function", "async_function", "PlainClass", "AsyncClass"):
        measure(name, {"provider": "python", "id": f"bots.py:{name}"})
    body = {"input": "{{ message }}", "user": "{{ session }}"}
    address = f"http://127.0.0.1:{server.server_port}/chat"
    measure("http service", {"provider": "http", "id": "bot", "base_url": address, "body": body, "reply": "text"})


if __name__ == "__main__":
    main()
