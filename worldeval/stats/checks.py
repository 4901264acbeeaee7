"""The figures of the self-checks."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from worldeval.datasets.holdout import LEAST_CHECKS
from worldeval.records import Episode, Verdict
from worldeval.stats.thresholds import Control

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


def recalls(probes: Iterable[Probe]) -> dict[bool, float]:
    """For each outcome that enough should have, the share that got it. As in a ranking, decay earns no success."""
    counted = [each for each in probes if each.verdict.outcome != "unscored" or each.verdict.decayed]
    found = {}
    for outcome in (True, False):
        own = [each.verdict.outcome == "success" for each in counted if each.should_succeed == outcome]
        if len(own) >= LEAST_CHECKS:
            found[outcome] = own.count(outcome) / len(own)
    return found


@dataclass(frozen=True)
class Checks:
    probes: list[Probe]
    inapplicable: dict[Control, str]  # and why
    projections: list[str | None]  # that the ranking uses
    unseen: list[str] = field(default_factory=list)  # tasks whose scenes are unlike the recordings that are redrawn

    def of(self, control: Control) -> list[Probe]:
        return [each for each in self.probes if each.control == control]

    def lack(self, control: Control) -> str | None:
        """Why it has no figure. Each policy's latents have a projection of their own, which needs its own check."""
        if control in self.inapplicable:
            return self.inapplicable[control]
        for told in [None] if control == "judge" else self.projections:
            found = recalls(each for each in self.of(control) if each.projection == told)
            whose = f" of {told.partition('/')[2]}'s own" if told and "/" in told else ""
            for outcome in {"shuffled": [False], "frozen": [False]}.get(control, [False, True]):
                if outcome not in found:
                    kind = "successes" if outcome or control == "shuffled" else "failures"
                    wanted = "scenes" if control == "frozen" else f"held-out {kind}{whose}"
                    return f"Fewer than {LEAST_CHECKS} {wanted} were judged."
        return None

    def figure(self, control: Control) -> float | None:
        """The balanced accuracy of `judge` and `replay`, and the success rate of the others."""
        if self.lack(control):
            return None
        right = fmean(recalls(self.of(control)).values())
        return round(right if control in LABELLED else 1 - right, 12)

    def parts(self, control: Control) -> dict[str, float]:
        """The accuracy within each task and each policy's projection, where one that fails could hide in the mean."""
        probes = self.of(control)
        parts = {f"the task {task}": [each for each in probes if each.scene.task == task] for task in _tasks(probes)}
        parts |= {
            f"the signal {told}": [each for each in probes if each.projection == told] for told in self.projections
        }
        return {name: fmean(found.values()) for name, own in parts.items() if (found := recalls(own))}


def _tasks(probes: list[Probe]) -> list[str]:
    return sorted({each.scene.task for each in probes})
