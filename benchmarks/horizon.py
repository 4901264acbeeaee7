"""How generating grows with the horizon: `python benchmarks/horizon.py DEMO CHUNKS...` prints a Markdown table.

DEMO is a finished closed-loop demo. Each horizon draws one batch of one checkpoint, in a process of its own.
"""

import multiprocessing
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

from worldeval.config import GenerateConfig
from worldeval.policies.client import connect
from worldeval.store import read_json
from worldeval.tasks.encode import encode
from worldeval.tasks.generate import Studio
from worldeval.tasks.ingest import ingest
from worldeval.tasks.run import open_run


def peak_megabytes() -> float:
    (line,) = (each for each in Path("/proc/self/status").read_text().splitlines() if each.startswith("VmHWM"))
    return int(line.split()[1]) / 1000


def measure(demo: Path, chunks: int) -> tuple[float, float]:
    with open_run(demo / "worldeval.yaml") as run:
        data = ingest(run)
        adapter = run.store.path("adapters", read_json(demo / "results/latest/summary.json")["adapter"], "")
        horizons = dict.fromkeys(data.horizons, chunks * data.cutter.seconds)
        data = replace(data, chosen=data.scenes[:20], horizons=horizons)
        run.config = run.config.model_copy(update={"generate": GenerateConfig(steps=1, guidance=1)})
        studio = Studio(run, data, encode(run, data), adapter)
        with connect(run.config.policies[-1], run.config) as client:
            # Under a new name, so that nothing is found in the store.
            checkpoint = replace(data.checkpoints[-1], digest=str(time.time()))
            client.load(checkpoint)
            Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
            start = time.process_time()
            studio.closed_loop(run.config.policies[-1], checkpoint, client)
            return time.process_time() - start, peak_megabytes()


if __name__ == "__main__":
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "262144"  # freed tensors go back at once, so the peak is of what is in use
    print("| Chunks | CPU seconds | CPU seconds a chunk | Peak memory, MB |\n|---|---|---|---|")
    for count in map(int, sys.argv[2:]):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, memory = pool.apply(measure, (Path(sys.argv[1]), count))
        print(f"| {count} | {seconds:.1f} | {seconds / count:.2f} | {memory:.0f} |", flush=True)
