"""OpenVINO GenAI as a peer for speed.py. It imports nothing of Comity's, so that it can have a Python of its own."""

import importlib.util
import json
import resource
import sys
import time

if importlib.util.find_spec("openvino_telemetry"):
    sys.exit("OpenVINO would report its use to Intel. Run `pip uninstall openvino-telemetry` first.")

import numpy as np
import openvino
import openvino_genai as genai


def main() -> None:
    job = json.load(sys.stdin)
    scheduler = genai.SchedulerConfig()
    scheduler.enable_prefix_caching, scheduler.cache_size, scheduler.max_num_batched_tokens = True, 2, 384
    # Left alone, it would keep keys and values in 8 bits.
    precisions = {"INFERENCE_PRECISION_HINT": job["precision"], "KV_CACHE_PRECISION": job["precision"]}
    settings = precisions | {"INFERENCE_NUM_THREADS": job["threads"]}
    pipeline = genai.ContinuousBatchingPipeline(job["model"], scheduler, "CPU", settings)

    def generate(prompts: list[list[int]], tokens: int) -> None:
        config = genai.GenerationConfig(max_new_tokens=tokens, ignore_eos=True)
        inputs = [openvino.Tensor(np.array([prompt], np.int64)) for prompt in prompts]
        assert all(
            len(each.m_generation_ids[0]) == tokens for each in pipeline.generate(inputs, [config] * len(inputs))
        )

    # One goes ahead, or each would read its own copy of the rules.
    generate(job["before"][:1], 1)
    generate(job["before"], 1)
    started = time.perf_counter()
    generate(job["prompts"], job["tokens"])
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps({"seconds": seconds, "peak_gb": peak * (1 if sys.platform == "darwin" else 1024) / 1e9}))


if __name__ == "__main__":
    main()
