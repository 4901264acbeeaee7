"""`python watched.py LOG STAGE SECONDS ARGUMENT...` is `worldeval`, killed so far into a stage, or else at its end."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from worldeval import cli

log, doomed, delay = Path(sys.argv.pop(1)), sys.argv.pop(1), float(sys.argv.pop(1))
os.environ["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"


def note(name, amount):
    with log.open("a") as file:
        print(name, amount, file=file)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def watch():
    from worldeval.models.muon import Muon
    from worldeval.models.sampler import Sampler
    from worldeval.tasks import stage, train

    tracked, sample, step, launch = stage.tracked, Sampler.__call__, Muon.step, train.launch

    def timed(kind, name, work):
        start = time.monotonic()
        if name == doomed:
            threading.Timer(delay, die).start()
        result = tracked(kind, name, work)
        if name == doomed:
            die()
        note(name, time.monotonic() - start)
        return result

    stage.tracked = timed
    Sampler.__call__ = lambda *given: (clips := sample(*given), note("clips", len(clips)))[0]
    Muon.step = lambda *given: (step(*given), note("small_steps", 1))
    train.launch = lambda job: (note("steps", 1) for _ in launch(job))


watch()
cli.main()
