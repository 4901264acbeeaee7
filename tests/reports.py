"""Made-up evaluations, for the report's tests and benchmark."""

import os
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

import numpy as np

from worldeval import video
from worldeval.records import Checkpoint, Episode, Rollout, Verdict
from worldeval.report import files, page
from worldeval.stats.choice import Outcomes, choose
from worldeval.stats.evaluation import Trial
from worldeval.stats.scores import Score, ranking, rate
from worldeval.stats.trust import Trust

RATES = {"act/100": 0.2, "act/200": 0.5, "act/1000": 0.9, "pi/1": 0.1, "pi/2": 0.85}


def clip(path, frames=10, size=32):
    video.write(path, np.random.default_rng(0).integers(256, size=(frames, size, size, 3), dtype=np.uint8), 5)
    return path


def trials(folder, source, rates=RATES, scenes=20, tasks=("pick", "pour"), text=""):
    """A checkpoint succeeds on the first scenes of each task, and on the robot in all of them but scene 0."""
    (folder / "videos").mkdir(parents=True)
    made = []
    for label, share in rates.items():
        checkpoint = Checkpoint(*label.split("/", 1), Path(), "")
        for task in tasks:
            for number in range(scenes):
                scene = Episode(f"{task}/scene_{number}", 10, 5, (), 2, None, f"Do {task}{text}", task)
                os.link(source, path := folder / files.video_path(Path(f"{len(made):032x}.mp4")))
                won = number < round(share * scenes)
                verdict = Verdict("success" if won else "failure", f"Saw {label} in {scene.name}.{text}", "stand-in")
                made.append(Trial(Rollout(checkpoint, scene, path), verdict, int(won and number > 0)))
    return made


def summary(trials, verdict="trusted", flags=(), **changes):
    cells, by_label = defaultdict(list), defaultdict(list)
    for each in trials:
        cells[each.rollout.checkpoint, each.rollout.scene.task].append(each)
        by_label[each.rollout.checkpoint.label].append(each)
    scores = []
    for (checkpoint, task), own in cells.items():
        rates, real = rate([each.verdict.outcome for each in own]), np.mean([each.real_success for each in own])
        scores.append(Score(checkpoint.policy, checkpoint.name, task, len(own), 0, *rates, real, False, 90 - 50 * real))
    standings, names = ranking(scores), list(dict.fromkeys(task for _, task in cells))
    rows = [by_label[each.label] for each in standings]
    both = np.array([[(each.verdict.outcome == "success", each.real_success) for each in row] for row in rows], float)
    outcomes = Outcomes(
        both[..., 0], both[..., 1], np.array([names.index(each.rollout.scene.task) for each in rows[0]])
    )
    trust = Trust(verdict, ["The judge is right about only 52% of held-out recordings."] * (verdict != "trusted"))
    agreement = {"pearson": 0.991, "mmrv": 0.012, "mae": 0.053}
    return {
        "project": "kitchen",
        "run": "20260101-000000-replay-action-0000",
        "basis": "ba515",
        "code_version": "c0de",
        "adapter": "ada97e5",
        "adapter_version": 3,
        "signal": "action",
        "mode": "replay",
        "cameras": ["top"],
        "model": "wan-mini",
        "judge": {"models": ["stand-in"], "accuracy": 0.97},
        "checkpoints": [
            {"checkpoint": label, "digest": "", "step": int(name) if (name := label.split("/")[1]).isdigit() else place}
            for place, label in enumerate(by_label)
        ],
        "cost": {"gpu_seconds": 0, "model_seconds": 61.2, "judge_input_tokens": 12345, "judge_output_tokens": 678},
        "promotion": None,
        "data": [{"name": "data", "digest": "d16e57", "recorded": False}],
        "skipped": [],
        "not_ranked": [],
        **asdict(choose(standings, outcomes, trust, list(flags))),
        "scores": list(map(vars, scores)),
        "frechet": "frechet_resnet18",
        "agreement": agreement,
        "agreement_by_task": dict.fromkeys(names, agreement),
        "agreement_intervals": {"pearson": (0.9, 1), "mmrv": None},
        "proxies": {"world_model": agreement | {"regret": 0.0}},
        "unmatched_real_results": [],
        "controls": {"replay": 0.93, "shuffled": 0.04, "frozen": 0.0},
        "controls_missing": {},
        "safety": list(map(vars, flags)),
        "trust": vars(trust),
    } | changes


def write(trials, *arguments, **changes):
    """Beside the trials' videos."""
    page.write(
        path := trials[0].rollout.video.parents[1] / "report.html", summary(trials, *arguments, **changes), trials
    )
    return path
