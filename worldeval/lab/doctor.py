"""`worldeval doctor`: find in a minute what would stop a run after hours."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np

from worldeval import datasets, video
from worldeval.choices import Mode
from worldeval.config import Config, Criteria, PolicyConfig
from worldeval.datasets import holdout, meaning, sources
from worldeval.errors import CheckpointError, WorldEvalError
from worldeval.judges import Question
from worldeval.judges.asking import Asking
from worldeval.lab import cost, resources
from worldeval.policies import checkpoints, loop
from worldeval.policies.client import Client, Facts, connect
from worldeval.records import Checkpoint, Skipped
from worldeval.stats.thresholds import FAILURES
from worldeval.stats.trust import RECORD_FAILURES
from worldeval.store import Store
from worldeval.tasks.ingest import ByUse, Data, divide
from worldeval.tasks.mode import interview
from worldeval.tasks.real import read_real_results
from worldeval.tasks.run import Run
from worldeval.tasks.verify import choose_judge

SAMPLE = 50  # episodes from which the range of the actions is taken


@dataclass(frozen=True)
class Finding:
    check: str
    sound: bool
    detail: str


class Doctor:
    """Each check returns what it found, or raises. Nothing is hashed, trained or downloaded but small files."""

    def __init__(self, config: Config) -> None:
        # One try at the judge: a run would retry for minutes.
        judge = config.judge.model_copy(update={"attempts": 1, "votes": 1, "timeout_seconds": 30})
        self._config, self._run = config, Run(config.model_copy(update={"judge": judge}))
        self._read: Data | None = None
        self._policies: list[Facts] = []

    @cached_property
    def _checkpoints(self) -> list[Checkpoint]:
        return [
            Checkpoint(policy.name, name, path, name)
            for policy in self._config.policies
            for name, path in checkpoints.finished(policy)[0].items()
        ]

    @property
    def _data(self) -> Data:
        if self._read is None:
            raise WorldEvalError("It cannot be checked until the data is sound.")
        return self._read

    def data(self) -> str:
        by_use: ByUse = {"both": [], "training": [], "scenes": []}
        skipped: list[Skipped] = []
        notes: list[str] = []
        for entry in self._config.data:
            dataset = datasets.read(sources.located(entry, self._config))
            named = ((each, f"{entry.path.name}/{each.name}") for each in dataset.episodes)
            by_use[entry.use] += [replace(each, name=name, digest=f"{entry.path}/{name}") for each, name in named]
            skipped, notes = skipped + dataset.skipped, notes + dataset.notes
        with TemporaryDirectory() as folder, suppress(WorldEvalError):  # a policy's own check names its fault
            self._policies = interview(self._config, self._checkpoints, Store(Path(folder)))
        self._read, self._by_use = divide(self._config, by_use, self._policies), by_use
        scenes, training = self._read.scenes, self._read.training
        counts = f"{len(scenes)} scenes of {len(self._data.tasks)} tasks, {len(training)} training episodes"
        return " ".join([f"{counts}, {len(self._data.checks)} held out as checks, {len(skipped)} unreadable.", *notes])

    def failures(self) -> str:
        """Too few stop no run, and so are no fault."""
        data = self._data
        labelled = [each for each in (*data.training, *data.checks) if each.success is not None]
        have = Counter(each.task for each in labelled if each.checkpoint and not each.success)
        notes = []
        if more := [f"{FAILURES - have[task]} more of '{task}'" for task in data.tasks if have[task] < FAILURES]:
            verdict = "will be untrusted" if all(each.success for each in labelled) else "may not be trusted"
            notes.append(f"policies produced too few, so the ranking {verdict}. {RECORD_FAILURES}")
            notes.append(f"That is {', '.join(more)}.")
        elif sum(bool(each.checkpoint and each.success) for each in data.checks) < holdout.LEAST_CHECKS:
            notes.append(f"there are enough, but too few successes by policies. Label {FAILURES} or more.")
        else:
            notes.append(f"policies produced {FAILURES} or more of each task.")
        if self._config.signal == "policy2vec":
            notes.append("Under policy2vec, each policy needs as many of its own.")
        return " ".join(notes)

    def policy(self, policy: PolicyConfig) -> str:
        """The newest checkpoint's first answer on a scene."""
        data, (ready, waiting) = self._data, checkpoints.finished(policy)
        if not ready:
            raise checkpoints.none_finished(waiting)
        name, path = list(ready.items())[-1]
        sample = np.vstack([each.recording.actions() for each in data.training[:: len(data.training) // SAMPLE + 1]])
        scene = data.recordings[0]
        with connect(policy, self._config) as client:
            try:
                client.load(Checkpoint(policy.name, name, path, ""))
                start = replace(
                    scene,
                    frames=min(scene.frames, client.facts.horizon + 1 if isinstance(client, Client) else scene.frames),
                )
                actions, latents = next(client.replay([start]))
                if objection := meaning.Meaning.of(data.actions, data.training, sample).out_of_range(actions):
                    raise CheckpointError(objection)
                if data.mode == "closed_loop" and isinstance(client, Client):
                    loop.require_inputs(client, data.scenes[0], data.cutter, data.bodies[data.scenes[0].fps])
            except CheckpointError as error:
                raise WorldEvalError(f"{name} would be refused: {error}") from error
        return f"{name} loads, and gives actions of width {actions.shape[1]} and latents of width {latents.shape[1]}."

    def cost(self) -> str:
        """Of the mode that a run would take, and beside it of the other."""
        lines = []
        for mode in sorted(get_args(Mode), key=lambda each: each != self._data.mode):
            config, title = self._config.model_copy(update={"mode": mode}), mode.replace("_", " ").capitalize()
            title += ", which a run uses" * (mode == self._data.mode)
            try:
                lines.append(
                    f"{title}: {cost.describe(config, divide(config, self._by_use, self._policies), self._policies)}"
                )
            except WorldEvalError as error:
                lines.append(f"{title}: not possible. {error}")
        data = self._data
        videos = sum(1 + bool(each.success) for each in data.held_out) + len(holdout.some(data.scenes, len(data.tasks)))
        lines.append(
            f"Once for each adapter, the self-checks draw up to {videos} videos; a checkpoint has {len(data.scenes)}."
        )
        return "\n         ".join(["for one checkpoint, counted from shapes and not timed.", *lines])

    def judge(self) -> str:
        judge = choose_judge(self._run, self._data)
        if not isinstance(judge, Asking):
            return f"{self._config.judge.name} is ready."
        with TemporaryDirectory() as folder:  # a grey clip, so that no footage leaves the machine
            video.write(clip := Path(folder, "grey.mp4"), np.full((5, 64, 64, 3), 128, np.uint8), 5)
            (verdict,) = judge([Question(clip, "", "wave", Criteria())])
        if verdict.outcome == "unscored":
            raise WorldEvalError(f"{judge.model} gave no verdict on a test clip. {verdict.reason}")
        return f"{verdict.judge} answers."

    def real_results(self) -> str:
        real = read_real_results(self._run, replace(self._data, checkpoints=self._checkpoints))
        return f"{len(real.cells)} results match, and {len(real.unmatched)} do not."

    def findings(self) -> Iterator[Finding]:
        config = self._config
        checks: dict[str, Callable[[], str]] = {"data": self.data, "failures": self.failures}
        checks |= {f"policy {policy.name}": partial(self.policy, policy) for policy in config.policies}
        checks["weights"] = lambda: resources.weights(config)
        checks["gpu"] = lambda: resources.gpu(config)
        checks["disk"] = lambda: resources.disk(config, self._data, len(self._checkpoints))
        checks["cost"] = self.cost
        checks["judge"] = self.judge
        if config.score.real_results:
            checks["real results"] = self.real_results
        first: dict[str, str] = {}  # the check that each fault showed in first
        for name, check in checks.items():
            try:
                yield Finding(name, True, check())
            except WorldEvalError as error:
                earlier = first.setdefault(str(error), name)
                yield Finding(name, False, str(error) if earlier == name else f"See {earlier}.")
