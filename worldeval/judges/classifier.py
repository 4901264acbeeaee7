"""A small success detector as the judge. It learns from the project's labelled episodes, and needs no key."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from safetensors.torch import load_model

from worldeval import video
from worldeval.config import JudgeConfig
from worldeval.errors import WorldEvalError
from worldeval.judges import Brief, Question, detector
from worldeval.models.inputs import write_tensors
from worldeval.models.muon import resumable
from worldeval.progress import counted
from worldeval.records import Episode, Verdict
from worldeval.store import key

VERSION = 3


class Classifier:
    def __init__(self, config: JudgeConfig, briefing: Callable[[], Brief]) -> None:
        self._brief = brief = briefing()
        self._steps = config.steps
        self._frames = 9 if brief.cutter.chained else 3
        self._learned: list[Episode] = []
        for task in brief.tasks:
            for success in (True, False):
                own = [each for each in brief.episodes if each.task == task and each.success is success]
                if len(own) < 2:
                    raise WorldEvalError(
                        f"The classifier judge needs two labelled {'successes' if success else 'failures'} or more "
                        f"among the training episodes of '{task}', and has {len(own)}. "
                        "Label some in the dataset's `labels` table, or choose another judge.name."
                    )
                self._learned += sorted(own, key=lambda each: each.digest)
        examples = [(each.digest, each.task, each.success, each.credit) for each in self._learned]
        self.identity = key(VERSION, examples, brief.cutter, config.steps, brief.seed)

    def __call__(self, questions: list[Question]) -> Iterator[Verdict]:
        network = detector.Detector(len(self._brief.tasks), self._frames)
        load_model(network, self._trained())
        cutter = self._brief.cutter
        width = cutter.width * len(cutter.cameras)
        graded = {each.task for each in self._learned if each.credit is not None}
        for question in questions:
            if question.task not in self._brief.tasks:
                yield Verdict("unscored", f"The classifier knows only the tasks {self._brief.tasks}.", "classifier")
                continue
            seen = detector.glimpse(video.resize(video.read(question.video), cutter.height, width), self._frames)
            chance, credit = network.estimate(seen[None], [self._brief.tasks.index(question.task)])[0].tolist()
            about = (
                f"Chance of success: {chance:.2f}",
                "classifier",
                round(credit, 2) if question.task in graded else None,
            )
            yield Verdict("success" if chance > 0.5 else "failure", *about)

    def _examples(self, episodes: list[Episode]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        glimpses = [
            detector.glimpse(self._brief.cutter.glimpses(each, self._frames), self._frames) for each in episodes
        ]
        tasks = [self._brief.tasks.index(episode.task) for episode in episodes]
        return (
            np.stack(glimpses),
            np.array(tasks),
            np.array([(each.success, each.credit) for each in episodes], np.float32),
        )

    def _trained(self) -> Path:
        path = self._brief.store.path("classifiers", self.identity)
        if self._brief.store.needs("verify", path):
            progress = counted(range(self._steps), self._steps, "Training the classifier")
            with resumable(path) as saved:
                network = detector.fit(*self._examples(self._learned), self._steps, progress, self._brief.seed, saved)
                write_tensors(path, network.state_dict())
        return path
