"""Whether a ranking shows signs of being wrong. Nothing here can show that it is right, so none is called trusted."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from worldeval.records import Episode
from worldeval.stats.agreement import Agreement
from worldeval.stats.scores import Score

LEAST_SCENES = 10
LEAST_JUDGE_ACCURACY = 0.85
MOST_UNSCORED = 0.1
MOST_MMRV = 0.15
MOST_MAE = 0.2


@dataclass(frozen=True)
class Trust:
    verdict: Literal["trusted", "untrusted", "unchecked"]
    reasons: list[str]


def _hidden_by_decay(scores: list[Score]) -> str | None:
    """A checkpoint with much decay that might be the best. A bad one's decay casts no doubt on the choice."""
    groups = defaultdict(list)
    for score in scores:
        groups[f"{score.policy}/{score.checkpoint}"].append(score)
    rates = {name: fmean(score.success_rate or 0 for score in own) for name, own in groups.items()}
    lost = {name: fmean(score.decayed / score.trials for score in own) for name, own in groups.items()}
    best = max(rates.values())
    return next((name for name in groups if lost[name] > MOST_UNSCORED and rates[name] + lost[name] >= best), None)


def assess(scores: list[Score], real: Agreement, training: list[Episode], judge_accuracy: float | None) -> Trust:
    reasons = []
    if (fewest := min(score.trials for score in scores)) < LEAST_SCENES:
        reasons.append(f"A task has only {fewest} scenes, too few to rank on. Record at least {LEAST_SCENES}.")
    if (worst := max((score.unscored - score.decayed) / score.trials for score in scores)) > MOST_UNSCORED:
        reasons.append(
            f"{worst:.0%} of a checkpoint's rollouts on a task are unscored. rollouts.csv gives the reasons."
        )
    if hidden := _hidden_by_decay(scores):
        reasons.append(
            f"So many videos of {hidden} decayed that the best checkpoint is unknown. "
            "Train longer or on more failures, or shorten horizon_seconds."
        )
    if judge_accuracy is not None and judge_accuracy < LEAST_JUDGE_ACCURACY:
        reasons.append(f"The judge's balanced accuracy on held-out recordings is {judge_accuracy:.0%}. Label more.")
    if not any(episode.success is False for episode in training):
        reasons.append(
            "No training episode is labelled a failure, and a world model that has seen none draws success "
            "whatever the policy does. Record and label failures."
        )
    tasks = {score.task for score in scores}
    if (
        any(score.success_rate is not None for score in scores)
        and len(tasks) < len(scores)
        and len({(score.task, score.success_rate) for score in scores}) == len(tasks)
    ):
        reasons.append("All checkpoints score the same. The world model may be ignoring the signal; train it longer.")
    if (real.mmrv or 0) > MOST_MMRV or (real.mae or 0) > MOST_MAE:
        reasons.append("The predicted rates disagree with the real results. Watch the videos, and train on more data.")
    if reasons:
        return Trust("untrusted", reasons)
    return Trust("unchecked", ["No control has tested that the world model follows the signal."])
