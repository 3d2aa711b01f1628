"""Time and peak memory of `comity run`, report included, for many ten-round trials of rule players.

python benchmarks/scale.py [TRIALS ...]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STUDY = """
[[experiments]]
game = "prisoners-dilemma"
a = ["tit-for-tat", "random-0.1"]
b = ["random-0.2", "random-0.3", "random-0.5", "random-0.7", "random-0.9"]
baseline = "tit-for-tat"
repeats = {}
"""

for trials in sorted(map(int, sys.argv[1:] or (10_000, 100_000))):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(STUDY.format(trials // 10))
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "comity", "run", "study.toml"], cwd=folder, check=True, capture_output=True
        )
        seconds, page = time.perf_counter() - started, Path(folder, "runs/study/report.html").stat().st_size
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"{trials:,} trials: {seconds:.0f} s, peak {peak:.2f} GB, report {page / 1e6:.1f} MB")
