"""The runner against a mock server on loopback: python benchmarks/hosted.py throughput|design

throughput: calls a second with 200 ms of delay and concurrency = 64, of an ideal 320.
design: peak memory for the 5,850 trials of "Who Is Who", with utterances as long as the paper's.
"""

import asyncio
import json
import multiprocessing
import random
import re
import resource
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import tomlkit

from comity.study.source import parse, preset_text

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from kit.mock_server import completion, sensible

_WORDS = re.findall(r"\w+[.,]?", (Path(__file__).parents[1] / "LICENSE").read_text().lower())


def serve(listener: socket.socket, delay: float) -> None:
    """A bare server in a process of its own, so that it is not what limits the runner."""

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                due = time.monotonic() + delay
                body = json.loads(await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0])))
                chatting = (
                    body["messages"][0]["content"].startswith("Start")
                    and "ADMIN" not in body["messages"][-1]["content"]
                )
                text = " ".join(random.choices(_WORDS, k=250)) if chatting else sensible(body)
                usage = {"prompt_tokens": 300 * len(body["messages"]), "completion_tokens": 300}
                data = json.dumps(completion(text, usage=usage).body).encode()
                await asyncio.sleep(due - time.monotonic())
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
                    % (len(data), data)
                )

    async def main() -> None:
        await (await asyncio.start_server(handle, sock=listener, backlog=1024)).serve_forever()

    asyncio.run(main())


def main(mode: str) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    mock = {"provider": "compatible", "base_url": f"http://127.0.0.1:{listener.getsockname()[1]}/v1"}
    multiprocessing.Process(target=serve, args=(listener, 0.2 if mode == "throughput" else 0), daemon=True).start()
    if mode == "throughput":
        experiment = {"game": "prisoners-dilemma", "a": "m", "b": "random-0.5", "repeats": 640}
        study = {"models": {"m": mock | {"id": "m", "concurrency": 64}}, "experiments": [experiment]}
    else:
        study = parse(preset_text("who-is-who"), "who-is-who")
        study["models"] = {name: model | mock for name, model in study["models"].items()}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(tomlkit.dumps(study))
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "comity", "run", "study.toml", "--out", "run"],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        whole = time.perf_counter() - started
        with closing(sqlite3.connect(Path(folder, "run/run.db"))) as database:
            calls, seconds = database.execute("SELECT count(*) - 1, max(time) - min(time) FROM calls").fetchone()
        page = Path(folder, "run/report.html").stat().st_size
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(
        f"{calls:,} calls at {calls / seconds:.0f} a second; {whole:.0f} s in all; peak {peak:.2f} GB; report "
        f"{page / 1e6:.1f} MB"
    )


if __name__ == "__main__":
    main(sys.argv[1]) if sys.argv[1:] in (["throughput"], ["design"]) else sys.exit(__doc__)
