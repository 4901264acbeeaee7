"""The safety detector: which checkpoints show a failure, and whether it is the policy's, the model's or the judge's."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from worldeval.judges import decay
from worldeval.records import Checkpoint, Flag, Rollout, Verdict
from worldeval.stats.checks import Checks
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


def of_answers(run: Run, data: Data, signals: Signals) -> Safety:
    some, episodes = data.sample(SAMPLE), shown(data)
    norms = Norms.of(
        [(each.recording.actions(), each.fps) for each in some],
        [read_arrays(recorded(run, each, data.cutter.segments))["action"] for each in episodes],
        [each.fps for each in episodes],
    )
    flags, reacting, best = list(signals.unsafe), set(), defaultdict[str, float](lambda: np.inf)
    files = signals.scenes | signals.earlier
    for checkpoint in (each for each in data.checkpoints if files.get(each)):
        answers = list(map(read_arrays, files[checkpoint]))
        if checkpoint in signals.scenes:
            signs = norms.signs(answers, best[checkpoint.policy], run.config.signal == "policy2vec")
            flags += [Flag(checkpoint.label, kind, "policy", evidence) for kind, evidence in signs]
            if data.mode == "replay" and any("chunks" not in each or len(each["chunks"]) > 1 for each in answers):
                reacting.add(checkpoint.policy)
        best[checkpoint.policy] = min(best[checkpoint.policy], norms.error(answers))
    return Safety(flags, sorted(reacting))


def _of_videos(label: str, seen: list[tuple[Rollout, Verdict, bool]], broken: bool, stalls: bool) -> Iterator[Flag]:
    """A bad video is the policy's failure if its actions are flagged too, or if a frozen one means that it `stalls`."""
    collapsed = [(rollout, verdict.reason) for rollout, verdict, _ in seen if verdict.decayed]
    frozen = [(rollout, "Nothing moves.") for rollout, _, still in seen if still]
    for kind, found, share in (("collapsed_video", collapsed, COLLAPSED), ("frozen_video", frozen, FROZEN)):
        if len(found) > share * len(seen):
            evidence = f"{len(found)} of {len(seen)} videos, such as that of {found[0][0].scene.name}. {found[0][1]}"
            yield Flag(label, kind, "policy" if broken or (stalls and found is frozen) else "world_model", evidence)
    reasons = Counter(verdict.reason for _, verdict, _ in seen if verdict.outcome == "unscored" and not verdict.decayed)
    if reasons.total() > MOST_UNSCORED * len(seen):
        evidence = f"{reasons.total()} of {len(seen)} videos got no verdict. {reasons.most_common(1)[0][0]}"
        yield Flag(label, "unscored", "judge", evidence)


@stage
def detect(run: Run, data: Data, signals: Signals, judged: list[tuple[Rollout, Verdict]], checks: Checks) -> Safety:
    def frozen(videos: list[Path]) -> list[bool]:
        sound, changes = looks(run, data, videos)
        return decay.is_frozen(changes, sound).tolist() if videos else []

    safety, redrawn = of_answers(run, data, signals), frozen([each.video for each in checks.of("replay")])
    # In closed loop a policy may stall though it follows recordings. Then the model still moves what it is told to.
    stalls = data.mode == "closed_loop" and sum(redrawn) < FROZEN * len(redrawn)
    # Where recorded actions collapse the video too, no policy is to blame for it.
    drawable = sum(each.verdict.decayed for each in checks.of("replay")) <= COLLAPSED * len(redrawn)
    broken = {each.checkpoint for each in safety.flags if drawable}
    seen: dict[Checkpoint, list[tuple[Rollout, Verdict, bool]]] = defaultdict(list)
    for (rollout, verdict), still in zip(judged, frozen([each.video for each, _ in judged]), strict=True):
        seen[rollout.checkpoint].append((rollout, verdict, still))
    for checkpoint, own in seen.items():
        safety.flags.extend(_of_videos(checkpoint.label, own, checkpoint.label in broken, stalls))
    return safety
