"""The whole pipeline. Every stage skips what the store already holds, so any flow may be run at any time."""

from pathlib import Path

from prefect import flow

from worldeval.config import Mode, Signal, Stage
from worldeval.tasks.check import check
from worldeval.tasks.encode import encode
from worldeval.tasks.generate import generate
from worldeval.tasks.ingest import ingest
from worldeval.tasks.publish import publish
from worldeval.tasks.real import read_real_results
from worldeval.tasks.run import open_run
from worldeval.tasks.safety import detect
from worldeval.tasks.score import score
from worldeval.tasks.signals import encode_signals
from worldeval.tasks.studio import Studio
from worldeval.tasks.train import train
from worldeval.tasks.verify import choose_judge, verify


@flow
def evaluate(
    config: Path, signal: Signal | None = None, until: Stage = "publish", mode: Mode | None = None
) -> Path | None:
    """Rank a project's checkpoints. Returns the folder of the results, unless `until` stops it sooner."""
    with open_run(config, signal=signal, mode=mode) as run:
        data = ingest(run)
        if until == "ingest":
            return None
        if until in ("verify", "check", "score", "publish"):  # a fault in these should show before hours of training
            judge, real = choose_judge(run, data), read_real_results(run, data)
        signals = encode_signals(run, data)
        encodings = encode(run, data)
        if until == "encode":
            return None
        adapter = train(run, data, encodings, signals)
        if until == "train":
            return None
        studio = Studio(run, data, encodings, adapter)
        rollouts = generate(run, data, signals, studio)
        if until == "generate":
            return None
        verdicts = verify(run, data, judge, rollouts)
        if until == "verify":
            return None
        checks = check(run, data, signals, studio, judge, verdicts)
        if until == "check":
            return None
        judged = list(zip(rollouts, verdicts, strict=True))
        evaluation = score(run, data, signals, real, judged, checks, detect(run, data, signals, judged, checks))
        return publish(run, data, signals.refused, adapter, evaluation)
