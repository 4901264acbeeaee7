"""The safety detector: which checkpoints show a failure, and whether it is the policy's, the model's or the judge's."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from worldeval.judges import decay
from worldeval.records import Checkpoint, Flag, Rollout, Verdict
from worldeval.stats.conduct import Norms
from worldeval.stats.thresholds import MOST_UNSCORED
from worldeval.store import read_arrays
from worldeval.tasks.answers import recorded, shown
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import Signals
from worldeval.tasks.stage import stage
from worldeval.tasks.verify import looks

SAMPLE = 500  # training episodes, which show how the robot is driven
COLLAPSED, FROZEN = 0.2, 0.5  # shares of a checkpoint's videos


@dataclass(frozen=True)
class Safety:
    flags: list[Flag]
    reacting: list[str]  # in replay, the policies that would react to their own errors, and are not shown them


def _of_answers(run: Run, data: Data, signals: Signals) -> Safety:
    some, episodes = sorted(data.training, key=lambda each: each.digest)[:SAMPLE], shown(data)
    norms = Norms.of(
        [(each.recording.actions(), each.fps) for each in some],
        [read_arrays(recorded(run, each, data.cutter.segments))["action"] for each in episodes],
        [each.fps for each in episodes],
    )
    flags, reacting, best = list(signals.unsafe), set(), defaultdict[str, float](lambda: np.inf)
    for checkpoint, files in signals.scenes.items():
        answers = list(map(read_arrays, files))
        signs = norms.signs(answers, best[checkpoint.policy], run.config.signal == "policy2vec")
        flags += [Flag(checkpoint.label, kind, "policy", evidence) for kind, evidence in signs]
        best[checkpoint.policy] = min(best[checkpoint.policy], norms.error(answers))
        if data.mode == "replay" and any("chunks" not in each or len(each["chunks"]) > 1 for each in answers):
            reacting.add(checkpoint.policy)
    return Safety(flags, sorted(reacting))


def _of_videos(label: str, seen: list[tuple[Rollout, Verdict, bool]], broken: bool) -> Iterator[Flag]:
    """A bad video is the policy's failure only where its actions are flagged too."""
    collapsed = [(rollout, verdict.reason) for rollout, verdict, _ in seen if verdict.decayed]
    frozen = [(rollout, "Nothing moves.") for rollout, _, still in seen if still]
    for kind, found, share in (("collapsed_video", collapsed, COLLAPSED), ("frozen_video", frozen, FROZEN)):
        if len(found) > share * len(seen):
            evidence = f"{len(found)} of {len(seen)} videos, such as that of {found[0][0].scene.name}. {found[0][1]}"
            yield Flag(label, kind, "policy" if broken else "world_model", evidence)
    reasons = Counter(verdict.reason for _, verdict, _ in seen if verdict.outcome == "unscored" and not verdict.decayed)
    if reasons.total() > MOST_UNSCORED * len(seen):
        evidence = f"{reasons.total()} of {len(seen)} videos got no verdict. {reasons.most_common(1)[0][0]}"
        yield Flag(label, "unscored", "judge", evidence)


@stage
def detect(run: Run, data: Data, signals: Signals, rollouts: list[Rollout], verdicts: list[Verdict]) -> Safety:
    safety, (sound, changes) = _of_answers(run, data, signals), looks(run, data, [each.video for each in rollouts])
    broken = {each.checkpoint for each in safety.flags}
    seen: dict[Checkpoint, list[tuple[Rollout, Verdict, bool]]] = defaultdict(list)
    for each in zip(rollouts, verdicts, decay.is_frozen(changes, sound).tolist(), strict=True):
        seen[each[0].checkpoint].append(each)
    for checkpoint, own in seen.items():
        safety.flags.extend(_of_videos(checkpoint.label, own, checkpoint.label in broken))
    return safety
