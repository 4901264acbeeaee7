"""What the page's charts show. charts.html draws it."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from statistics import fmean
from typing import Any

from worldeval.report.words import Summary, label

Point = dict[str, Any]


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]

    def at(self, value: float) -> float:
        """In percent of the axis."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)


RATE = Axis(0, 1, [0, 0.25, 0.5, 0.75, 1])


def _stride(reach: float) -> float:
    """The least round number of which five cover `reach`."""
    unit = 10 ** math.floor(math.log10(reach / 5))
    return next((unit * each for each in (1, 2, 5) if 5 * unit * each >= reach), unit * 10)


def _steps(first: int, last: int) -> Axis:
    stride = max(1, int(_stride(last - first)))
    return Axis(first, last, list(range(first + -first % stride, last + 1, stride)))


def _from_zero(most: float) -> Axis:
    stride = _stride(most)
    ticks = [stride * count for count in range(math.ceil(most / stride) + 1)]
    return Axis(0, ticks[-1], ticks)


def stretches(points: list[Point], name: str) -> list[list[Point]]:
    """A curve breaks where its figure is unknown."""
    return [list(own) for unknown, own in groupby(points, lambda each: each[name] is None) if not unknown]


def curves(summary: Summary) -> dict[str, Any]:
    """Each policy that has several checkpoints, with their standings by step, and one axis for all their distances."""
    steps = {each["checkpoint"]: each["step"] for each in summary["checkpoints"]}
    distances, policies = defaultdict(list), defaultdict(list)
    for score in summary["scores"]:
        distances[label(score)].append(score["frechet"])
    for each in sorted(summary["ranking"], key=lambda each: (each["policy"], steps[label(each)])):
        own = distances[label(each)]
        policies[each["policy"]].append(
            each | {"step": steps[label(each)], "frechet": None if None in own else fmean(own)}
        )
    drawn = [(name, _steps(own[0]["step"], own[-1]["step"]), own) for name, own in policies.items() if own[1:]]
    most = max((each["frechet"] or 0 for *_, own in drawn for each in own), default=0)
    return {"policies": drawn, "distance": _from_zero(most) if most > 0 else None}


def real_versus_predicted(summary: Summary) -> dict[str, list[Point]]:
    """For each task, the scores that have both."""
    tasks = defaultdict(list)
    for each in sorted(summary["scores"], key=lambda each: each["task"]):
        if None not in (each["real_success_rate"], each["success_rate"]):
            tasks[each["task"]].append(each)
    return tasks
