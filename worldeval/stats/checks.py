"""The figures of the self-checks."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from worldeval.datasets.holdout import LEAST_CHECKS
from worldeval.records import Episode, Verdict
from worldeval.stats.thresholds import MOST_UNSCORED, Control

LABELLED = ("judge", "replay")  # these play recordings of both outcomes; in the others nothing should succeed


@dataclass(frozen=True)
class Probe:
    """A video whose right verdict is known."""

    control: Control
    projection: str | None
    scene: Episode
    video: Path
    verdict: Verdict

    @property
    def should_succeed(self) -> bool:
        return self.control in LABELLED and bool(self.scene.success)


def _counted(probes: Iterable[Probe]) -> list[Probe]:
    """As in a ranking, what decayed counts, and earns no success."""
    return [each for each in probes if each.verdict.outcome != "unscored" or each.verdict.decayed]


def recalls(probes: Iterable[Probe]) -> dict[bool, float]:
    """For each outcome that enough should have, the share that got it."""
    found, counted = {}, _counted(probes)
    for outcome in (True, False):
        own = [each.verdict.outcome == "success" for each in counted if each.should_succeed == outcome]
        if len(own) >= LEAST_CHECKS:
            found[outcome] = own.count(outcome) / len(own)
    return found


def _lacking(control: Control, probes: Iterable[Probe]) -> str | None:
    """What there are too few of."""
    found = recalls(probes)
    if False not in found:
        return {"shuffled": "held-out successes", "frozen": "scenes"}.get(control, "held-out failures")
    return "held-out successes" if control in LABELLED and True not in found else None


@dataclass(frozen=True)
class Checks:
    probes: list[Probe]
    projections: list[str | None]  # that the ranking uses
    scenes: list[Episode]  # of the ranking
    fixed: list[str] = field(default_factory=list)  # the tasks whose scenes are all laid out alike
    unseen: list[str] = field(default_factory=list)  # those whose scenes are unlike the failures that are redrawn

    @property
    def tasks(self) -> list[str]:
        return sorted({each.task for each in self.scenes})

    def of(self, control: Control, task: str | None = None) -> list[Probe]:
        return [each for each in self.probes if each.control == control and task in (None, each.scene.task)]

    def inapplicable(self, control: Control) -> str | None:
        if control == "shuffled" and self.fixed == self.tasks:
            return "The scenes of each task are laid out alike, so none is clearly different."
        if control == "frozen" and any(map(_policy, self.projections)):
            return "No latent means that the robot holds still."
        return None

    def lack(self, control: Control) -> str | None:
        """Why it has no figure. Each policy's latents have a projection of their own, which needs its own check."""
        if reason := self.inapplicable(control):
            return reason
        if len(_counted(probes := self.of(control))) < (1 - MOST_UNSCORED) * len(probes) or not self.probes:
            return "The judge left too many videos unscored."
        for told in [None] if control == "judge" else self.projections:
            if wanted := _lacking(control, (each for each in probes if each.projection == told)):
                whose = f" of {_policy(told)}'s own" * bool(_policy(told))
                return f"Fewer than {LEAST_CHECKS} {wanted}{whose} were judged."
        return None

    def thin(self, control: Control) -> dict[str, str]:
        """The tasks that have too little for a figure of their own, and of what."""
        tasks = (task for task in self.tasks if control != "shuffled" or task not in self.fixed)
        return {task: wanted for task in tasks if (wanted := _lacking(control, self.of(control, task)))}

    @property
    def rollouts(self) -> list[Probe]:
        """The redrawn episodes that some policy produced. An operator's are too clear-cut to stand for those."""
        return [each for each in self.of("replay") if each.scene.checkpoint]

    def figure(self, control: Control) -> float | None:
        """The balanced accuracy of `judge` and `replay`, and the success rate of the others."""
        if self.lack(control):
            return None
        right = fmean(recalls(self.of(control)).values())
        return round(right if control in LABELLED else 1 - right, 12)

    def parts(self, control: Control) -> dict[str, float]:
        """The accuracy within each part that could fail, and hide in the mean."""
        probes, ranked = self.of(control), {each.name for each in self.scenes}
        parts = {f"the task {task}": self.of(control, task) for task in self.tasks}
        for told in self.projections:
            parts[f"the signal {told}"] = [each for each in probes if each.projection == told]
        parts["the ranking's own scenes"] = [each for each in probes if each.scene.name in ranked]
        parts["the policies' own rollouts"] = self.rollouts if control == "replay" else []
        return {name: fmean(found.values()) for name, own in parts.items() if (found := recalls(own))}


def _policy(projection: str | None) -> str:
    return (projection or "").partition("/")[2]
