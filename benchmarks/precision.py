"""How far bfloat16 and int8 move the quickstart's answers from float32's: python benchmarks/precision.py

float32 and int8 each play the quickstart's Setup 1 under agreeableness with a vector and a dose of their own, as a
user's run would. The very requests of the float32 run, with its vectors, are also scored in int8 and in bfloat16.
"""

import asyncio
import tempfile
from dataclasses import replace

import numpy as np
from scipy.special import softmax

import comity
from comity.core.requests import Checkpoint, Reply, Request
from comity.models.local.model import LocalModel

VARIANTS = {
    "float32": {"dtype": "float32"},
    "bfloat16": {"dtype": "bfloat16"},
    "int8": {"dtype": "bfloat16", "quantize": "int8"},
}


def play(variant: dict[str, str]) -> tuple[Checkpoint, dict[Request, Reply]]:
    answer, scored, checkpoints = LocalModel.answer, {}, []

    async def noting(model: LocalModel, request: Request) -> Reply:
        reply = await answer(model, request)
        checkpoints.append(model.checkpoint)
        if "defect" in "".join(request.options).lower():
            scored[request] = reply
        return reply

    changes = {f"models.smol.{name}": value for name, value in variant.items()}
    changes["players.steered.sweep.traits"] = ["agreeableness"]
    LocalModel.answer = noting
    with tempfile.TemporaryDirectory() as folder:
        print(comity.run("quickstart", folder, only="setup-1", set=changes, report=False).table("claims").to_dicts())
    LocalModel.answer = answer
    return checkpoints[0], scored


async def score(checkpoint: Checkpoint, requests: list[Request]) -> list[Reply]:
    model = LocalModel(checkpoint)
    try:
        return await asyncio.gather(*map(model.answer, requests))
    finally:
        await model.close()


def chances(replies: list[Reply]) -> np.ndarray:
    return np.array([softmax(reply.scores)[0] for reply in replies])


def main() -> None:
    checkpoint, scored = play(VARIANTS["float32"])
    for name in ("int8", "bfloat16"):
        replies = asyncio.run(score(replace(checkpoint, **VARIANTS[name]), list(scored)))
        moved = np.abs(chances(replies) - chances(list(scored.values())))
        print(
            f"{name} moves an option's chance by {moved.mean():.3f}, and {moved.max():.3f} at most (n = {len(moved)})"
        )
    play(VARIANTS["int8"])


if __name__ == "__main__":
    main()
