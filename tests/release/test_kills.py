"""SIGKILL at a seeded moment of each stage in turn, on the real command. KILL_CHAINS=5 makes it 50 kills."""

import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest
import small
from prefect.server.api.server import SubprocessASGIServer

from worldeval.models.muon import SAVE_EVERY

STAGES = "ingest encode-signals encode train generate verify check detect score publish"
MOST_REDONE = {"clips": 2, "steps": 5, "small_steps": SAVE_EVERY}  # a batch, and the intervals between saves


def run(root, server, stage="", seconds=0):
    log, watched = root.with_name("log"), Path(__file__).parents[1] / "watched.py"
    command = [sys.executable, watched, log, stage, str(seconds), "run", root / "worldeval.yaml"]
    with root.with_name("output").open("w+") as output:
        status = subprocess.run(
            command, env=os.environ | server | {"ON": str(root)}, stdout=output, stderr=output
        ).returncode
    assert status == -signal.SIGKILL * bool(stage), root.with_name("output").read_text()
    end = time.monotonic() + 20
    while left := [
        each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get("ON") == str(root)
    ]:
        assert time.monotonic() < end, [each.cmdline() for each in left]
        time.sleep(0.1)
    totals = Counter()
    for line in log.read_text().splitlines() if log.exists() else ():
        name, amount = line.rsplit(maxsplit=1)
        totals[name] += float(amount)
    return totals


@pytest.fixture(scope="module")
def server():
    """To spare most runs the start of a temporary one."""
    with SubprocessASGIServer(SubprocessASGIServer().find_available_port()) as started:
        yield {"PREFECT_API_URL": started.api_url}


@pytest.fixture(scope="module")
def unbroken(server, tmp_path_factory):
    root = small.build(tmp_path_factory.mktemp("unbroken") / "lab").parent
    return run(root, server), small.findings(root)


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILL_CHAINS", 1))))
def test_a_killed_run_goes_on_to_the_same_results_and_leaves_no_process(unbroken, server, tmp_path, seed):
    (whole, expected), rng, root = unbroken, random.Random(seed), small.build(tmp_path / "lab").parent
    for stage in STAGES.split():
        run(root, {} if stage == "ingest" else server, stage, rng.random() * whole[stage])
    done = run(root, server)
    assert small.findings(root) == expected
    for name, most in MOST_REDONE.items():
        kills = 1 if name == "steps" else 2  # the others are done in two stages each
        unseen = most if name == "steps" else 1  # ranks outlive the process that counts their steps, for a moment
        assert 0 < whole[name] - unseen <= done[name] <= whole[name] + kills * most
