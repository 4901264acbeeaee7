"""The whole pipeline. Every stage skips what the store already holds, so any flow may be run at any time."""

from functools import cache
from pathlib import Path

from prefect import flow

from worldeval.choices import Stage
from worldeval.flows import parameters as ask
from worldeval.models import gpus
from worldeval.tasks.adapter import find_adapter
from worldeval.tasks.calibrate import calibrate
from worldeval.tasks.check import check
from worldeval.tasks.encode import encode
from worldeval.tasks.generate import generate
from worldeval.tasks.ingest import ingest
from worldeval.tasks.night import Night
from worldeval.tasks.publish import Findings, basis, publish
from worldeval.tasks.race import race
from worldeval.tasks.real import read_real_results
from worldeval.tasks.run import Run, open_run
from worldeval.tasks.safety import detect
from worldeval.tasks.score import score
from worldeval.tasks.signals import encode_signals
from worldeval.tasks.studio import Studio
from worldeval.tasks.train import train
from worldeval.tasks.verify import choose_judge, verify


@gpus.exclusive()
@gpus.within_memory()
def assess(run: Run, until: Stage = "score", pin: bool = False, night: Night | None = None) -> Findings | None:
    """The stages up to `score`. There are no findings if `until` stops it sooner."""
    pinned = find_adapter(run, pin)
    data = ingest(run, pinned)
    if until == "ingest":
        return None
    judge = cache(lambda: choose_judge(run, data))
    if judging := until not in ("encode", "train", "generate"):  # a fault in these should show before hours of training
        _, real = judge(), read_real_results(run, data)
    signals = encode_signals(run, data)
    encodings = encode(run, data)
    if until == "encode":
        return None
    adapter = pinned or train(run, data, encodings, signals, pin)
    if until == "train":
        return None
    studio = Studio(run, data, encodings, adapter.folder)
    proof = calibrate(run, data, signals, adapter, studio, judge)
    if night:
        data = race(run, night, basis(run, studio, judge()), data, signals, studio, judge())
    rollouts = generate(run, data, signals, studio, judge() if judging else None)
    if until == "generate":
        return None
    verdicts = verify(run, data, judge(), rollouts)
    if until == "verify":
        return None
    checks = check(run, data, signals, studio, judge(), verdicts)
    if until == "check":
        return None
    judged = list(zip(rollouts, verdicts, strict=True))
    evaluation = score(run, data, adapter.lesson, real, judged, checks, detect(run, data, signals, judged, checks))
    return Findings(data, signals.refused, adapter, evaluation, basis(run, studio, judge()), proof)


@flow(flow_run_name=ask.called("evaluate"))
def evaluate(
    config: ask.ConfigFile,
    *,
    checkpoints: ask.Checkpoints = (),
    tasks: ask.Tasks = (),
    rollouts: ask.Rollouts = 0,
    preset: ask.Preset = None,
    adapter: ask.Adapter = "",
    signal: ask.Signal = None,
    mode: ask.Mode = None,
    until: ask.Until = "publish",
    pin: ask.Pin = False,
) -> Path | None:
    """Rank a project's checkpoints. Returns the folder of the results, unless `until` stops it sooner."""
    select = {"checkpoints": checkpoints, "tasks": tasks, "rollouts": rollouts}
    chosen = {name: value for name, value in select.items() if value}
    with open_run(config, signal=signal, mode=mode, preset=preset, adapter=adapter or None, select=chosen) as run:
        findings = assess(run, until, pin)
        return publish(run, findings).folder if findings else None
