"""Whether a ranking can be believed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, get_args

from worldeval.datasets.holdout import CHECKED, LEAST_CHECKS
from worldeval.records import Flag
from worldeval.stats.agreement import Comparison
from worldeval.stats.checks import Checks, recalls
from worldeval.stats.scores import Score
from worldeval.stats.thresholds import (
    FAILURES,
    LEAST_RESPONSE,
    LEAST_RIGHT,
    LEAST_SCENES,
    MOST_HORIZON,
    MOST_MAE,
    MOST_MMRV,
    MOST_UNSCORED,
    NOISE,
    PART_SLACK,
    Control,
)

RECORD_FAILURES = (
    f"Run good and poor checkpoints on the robot until each task has {FAILURES} failures, keep the successes too, "
    "and label each episode with its outcome and its checkpoint."
)


@dataclass(frozen=True)
class Trust:
    verdict: Literal["trusted", "untrusted", "unchecked"]
    reasons: list[str]


def _shortfall(checks: Checks, control: Control) -> tuple[float, str] | None:
    """The share of right verdicts where it is too low, and where that is. An unfinished check can fail too."""
    if (found := recalls(checks.of(control))) and (right := fmean(found.values())) < LEAST_RIGHT[control] - 1e-9:
        return right, ""
    part, right = min(checks.parts(control).items(), key=lambda each: each[1], default=("", 1))
    return (right, f" for {part}") if right < LEAST_RIGHT[control] - PART_SLACK else None


def of_checks(checks: Checks) -> Iterator[str]:
    """The world model is seen through the judge, so it is not blamed while the judge fails."""
    if short := _shortfall(checks, "judge"):
        found = recalls(checks.of("judge"))
        habit = "It calls nearly everything a success. " * (found.get(False, 1) < 0.2)
        habit += "It calls nearly everything a failure. " * (found.get(True, 1) < 0.2)
        yield (
            f"The judge is right about only {short[0]:.0%} of held-out recordings{short[1]}. {habit}"
            "Check the labels, and label more episodes or give judge.tasks a sharper question."
        )
        return
    own, other = recalls(checks.of("replay")).get(True), recalls(checks.of("shuffled")).get(False)
    if own is not None and other is not None and own - (1 - other) < LEAST_RESPONSE:
        yield (
            f"The world model does not follow its signal: held-out successes succeed in {own:.0%} of videos with their "
            f"own, and {1 - other:.0%} with another scene's. "
            "Train it longer, with `train.wiring: frames`, and on failures too."
        )
    if short := _shortfall(checks, "replay"):
        yield (
            f"The world model gives only {short[0]:.0%} of held-out recordings their true outcome{short[1]}. "
            "Train it longer, on more episodes of both outcomes in rooms like the scenes'."
        )
    if short := _shortfall(checks, "shuffled"):
        yield (
            f"The world model draws success for {1 - short[0]:.0%} of signals from another scene{short[1]}. "
            f"{RECORD_FAILURES}"
        )
    if short := _shortfall(checks, "frozen"):
        yield (
            f"The world model draws success in {1 - short[0]:.0%} of videos in which the robot holds still{short[1]}. "
            "Record failures in which it barely moves, and check that no scene starts solved."
        )


def _hidden(scores: list[Score], flags: list[Flag]) -> str | None:
    """A checkpoint that the world model fails to draw, and that might be the best. A bad one's decay casts no doubt."""
    groups = defaultdict(list)
    for score in scores:
        groups[score.label].append(score)
    rates = {name: fmean(score.success_rate or 0 for score in own) for name, own in groups.items()}
    lost = {name: fmean(score.decayed / score.trials for score in own) for name, own in groups.items()}
    lost |= {each.checkpoint: 1 for each in flags if (each.kind, each.cause) == ("frozen_video", "world_model")}
    broken = {each.checkpoint for each in flags if each.cause == "policy"}
    sound = {name: rate for name, rate in rates.items() if name not in broken} or rates
    doubtful = (name for name in sound if lost[name] > MOST_UNSCORED)
    return next((name for name in doubtful if sound[name] + lost[name] >= max(sound.values())), None)


def of_scores(scores: list[Score], flags: list[Flag]) -> Iterator[str]:
    if (fewest := min(score.trials for score in scores)) < LEAST_SCENES:
        yield f"A task has only {fewest} scenes, too few to rank on. Record at least {LEAST_SCENES}."
    if (worst := max((score.unscored - score.decayed) / score.trials for score in scores)) > MOST_UNSCORED:
        yield (
            f"The run is incomplete: the judge left {worst:.0%} of a checkpoint's rollouts on a task unscored. "
            "rollouts.csv says why, and the next run asks again."
        )
    if hidden := _hidden(scores, flags):
        yield (
            f"So many videos of {hidden} decayed or froze that the best checkpoint is unknown. "
            "Train longer or on more failures, or shorten horizon_seconds."
        )


def of_real_results(real: Comparison, trials: float) -> Iterator[str]:
    """`trials` is how many stand behind a typical real rate."""
    chance = NOISE / trials**0.5
    mmrv = fmean([each.mmrv for each in real.tasks.values() if each.mmrv is not None] or [0])
    if mmrv > max(MOST_MMRV, chance) or (real.mean.mae or 0) > max(MOST_MAE, chance):
        yield "The predicted rates disagree with the real results. Watch the videos, and train on more data."


def of_judges(models: list[str]) -> Iterator[str]:
    """A service may answer one name with a new model, while the old one's verdicts stay in the store."""
    if len(models) > 1:
        yield (
            f"The verdicts came from several models, {' and '.join(models)}, so the rates cannot be compared. "
            "Set judge.model to the one that answers now, and all are judged again."
        )


def of_training(unfailing: list[str]) -> Iterator[str]:
    """`unfailing` names the signals that no labelled failure taught."""
    for name in unfailing:
        cure = "Add failed episodes that its checkpoints produced, or use `signal: action`." if "/" in name else ""
        yield (
            f"No labelled failure taught the signal {name}, and a world model that has seen none draws success "
            f"whatever the policy does. {cure or RECORD_FAILURES}"
        )


def gaps(checks: Checks, reacting: list[str], horizons: dict[str, float]) -> Iterator[str]:
    """What was not tested."""
    lacks: dict[str, list[str]] = defaultdict(list)
    for control in (each for each in get_args(Control) if not checks.inapplicable(each)):
        if lack := checks.lack(control):
            lacks[lack].append(control)
            continue
        for task, wanted in checks.thin(control).items():
            lacks[f"Fewer than {LEAST_CHECKS} {wanted} of {task} were judged."].append(control)
    for lack, controls in lacks.items():
        cure = (
            f" One labelled episode in {CHECKED} is held out, so label {CHECKED * LEAST_CHECKS} or more of each task."
        )
        yield f"Incomplete checks: {', '.join(controls)}. {lack}{cure * ('held-out' in lack)}"
    if not lacks and len(recalls(checks.rollouts)) < 2:
        yield (
            f"The replay check has fewer than {LEAST_CHECKS} successes or failures that a policy produced, and an "
            f"operator's are too clear-cut to show the world model's errors. {RECORD_FAILURES}"
        )
    if checks.unseen:
        yield (
            f"No failure that the replay check redrew looks like the scenes of {', '.join(checks.unseen)}. "
            "Record and label episodes of both outcomes there."
        )
    for task, seconds in horizons.items():
        longest = max((each.scene.seconds for each in checks.of("replay", task)), default=seconds)
        if seconds > MOST_HORIZON * longest:
            yield (
                f"Rollouts of {task} last {seconds:g} s, and the replay check redrew at most {longest:g}. "
                "Record longer episodes, or shorten horizon_seconds."
            )
    if reacting:
        yield (
            f"Replay shows {', '.join(reacting)} recorded frames, so no check can tell how a checkpoint recovers from "
            "its own errors. Use `mode: closed_loop`."
        )


def assess(faults: list[str], untested: list[str]) -> Trust:
    return Trust("untrusted" if faults else "unchecked" if untested else "trusted", [*faults, *untested])
