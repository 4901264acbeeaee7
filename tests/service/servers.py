"""Starting servers on loopback, and waiting."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

BIN = Path(sys.executable).parent


def until(condition, seconds=240):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it did not happen"
        time.sleep(0.1)
    return found


@contextmanager
def started(program, *arguments, env=None, **options):
    command = [BIN / program, *map(str, arguments)]
    with subprocess.Popen(command, env=os.environ | (env or {}), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(100)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
