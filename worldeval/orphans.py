"""Leaving no process behind, even after SIGKILL. Ranks, policies and servers would hold on to GPUs and ports."""

import os
import subprocess
import sys
import uuid
from contextlib import suppress

GRACE_SECONDS = 5  # in which a launcher can stop its ranks on other machines


class Reaper:
    """Until it is closed, all that this process starts is marked, and is stopped if this process dies."""

    def __init__(self) -> None:
        self._mark = f"WORLDEVAL_STARTED_BY_{uuid.uuid4().hex}"
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, self._mark],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        os.environ[self._mark] = "1"

    def close(self) -> None:
        del os.environ[self._mark]
        with self._process:
            self._process.kill()


def _reap(mark: str) -> None:
    import psutil

    # Again after each round, since one may start another while it stops.
    while marked := [each for each in psutil.process_iter(["environ"]) if mark in (each.info["environ"] or ())]:
        for each in marked:
            with suppress(psutil.Error):
                each.terminate()
        for each in psutil.wait_procs(marked, GRACE_SECONDS)[1]:
            with suppress(psutil.Error):
                each.kill()


if __name__ == "__main__":
    sys.stdin.read()  # which ends when the other process does
    _reap(sys.argv[1])
