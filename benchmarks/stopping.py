"""Early stopping beside the full sweep: `python benchmarks/stopping.py [DEMO...]` prints a Markdown table.

It simulates nights, or replays the verdicts of finished demos.
"""

import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

import numpy as np
from common import rows, show
from scipy.special import ndtri

from worldeval.datasets.holdout import places
from worldeval.records import Checkpoint, Episode, Rollout, Verdict
from worldeval.stats import promotion
from worldeval.stats.trust import Trust

NIGHTS, MARGIN = 1000, 0.05
CASES = {  # the champion's rate, the candidates', and how alike their outcomes on a scene are
    "One as good": (0.5, [0.5], 0.5),
    "One as good, independent": (0.5, [0.5], 0),
    "One as good, both near 0.9": (0.9, [0.9], 0.5),
    "Five as good": (0.5, [0.5] * 5, 0.5),
    "One worse by 0.2": (0.7, [0.5], 0.5),
    "One better by 0.2": (0.5, [0.7], 0.5),
    "One better by 0.4": (0.4, [0.8], 0.5),
}

Verdicts = dict[str, dict[str, Verdict]]  # by checkpoint, then by scene


def scene(name: str, task: str) -> Episode:
    return Episode(name, 2, 1, (), 1, None, task=task)


def night(
    scenes: list[Episode],
    verdicts: Verdicts,
    field: list[str],
    champion: str | None,
    counts: dict[str, int],
    early: bool,
) -> promotion.Promotion:
    """`counts` has how many scenes of each task a checkpoint has met, and is updated."""
    order, looks = places(scenes), promotion.looks(max(Counter(each.task for each in scenes).values()))
    counts |= dict.fromkeys(field, looks[0] if early else looks[-1])
    while True:
        judged = [
            (Rollout(Checkpoint(*label.split("/"), Path(), ""), each, Path()), verdicts[label][each.name])
            for label in filter(None, (*field, champion))
            for each in scenes
            if order[each.name] < counts[label]
        ]
        contest = promotion.Contest(scenes, judged)
        if not (wanted := promotion.undecided(field, champion, contest, MARGIN)):
            return promotion.decide(field, champion, contest, Trust("trusted", []), [], {}, MARGIN)
        counts |= {label: next(each for each in looks if each > counts[label]) for label in wanted}


def simulated() -> None:
    rng, scenes = np.random.default_rng(0), [scene(str(number), str(number % 5)) for number in range(200)]
    show("Candidates", "Promoted, full sweep", "Promoted, stopping early", "Same decisions", "Rollouts", header=True)
    for name, (old, new, alike) in CASES.items():
        found, labels = [], [f"p/{number}" for number in range(1 + len(new))]
        for _ in range(NIGHTS):
            luck = alike**0.5 * rng.normal(size=200) + (1 - alike) ** 0.5 * rng.normal(size=(len(labels), 200))
            verdicts = {
                label: {str(n): Verdict("success" if won else "failure", "", "") for n, won in enumerate(row)}
                for label, row in zip(labels, luck < ndtri([old, *new])[:, None], strict=True)
            }
            counts = {"p/0": 40}
            full, early = (night(scenes, verdicts, labels[1:], "p/0", counts, each) for each in (False, True))
            same = [each.decision for each in full.decisions] == [each.decision for each in early.decisions]
            found.append(
                [full.champion != "p/0", early.champion != "p/0", same, fmean(map(counts.get, labels[1:])) / 40]
            )
        show(name, *np.mean(found, axis=0).tolist())


def replayed(demo: Path) -> None:
    verdicts, tasks = {}, {}
    for (policy, checkpoint, name), row in rows(demo / "results/latest/rollouts.csv").items():
        decayed = row["reason"].startswith("The picture decayed")
        verdicts.setdefault(f"{policy}/{checkpoint}", {})[name] = Verdict(row["verdict"], "", "", decayed=decayed)
        tasks[name] = row["task"]
    scenes, labels = [scene(*each) for each in tasks.items()], sorted(verdicts, key=lambda each: each.split("/")[::-1])
    for name, nights in {"All in one night": [labels], "One a night, by step": [[each] for each in labels]}.items():
        made, totals = [], []
        for early in (False, True):
            champion, counts, own = None, {}, []
            for field in nights:
                decided = night(scenes, verdicts, field, champion, counts, early)
                champion, own = decided.champion, own + [each.decision for each in decided.decisions]
            made.append(own)
            totals.append(sum(counts.values()))
        same = sum(one == other for one, other in zip(*made, strict=True))
        show(demo.name, name, f"{same} of {len(labels)}", totals[1] / totals[0])


if __name__ == "__main__":
    if demos := sys.argv[1:]:
        show("Demo", "Checkpoints arrive", "Same decisions", "Rollouts", header=True)
        for each in demos:
            replayed(Path(each))
    else:
        simulated()
