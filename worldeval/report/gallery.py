"""The rollouts as gallery.js reads them, with the few videos that travel inside the page."""

import base64
from collections import defaultdict
from itertools import chain, zip_longest
from typing import Any

from worldeval.names import natural
from worldeval.report import words
from worldeval.report.files import video_path
from worldeval.stats.evaluation import Trial

PLAYERS = 12  # at a time; browsers limit the players on a page
MOST_BYTES, MOST_SCENES = 8_000_000, 20  # inside the page, for where it cannot reach the files beside it


def _embedded(scenes: list[list[Trial]]) -> dict[str, str]:
    """The tasks' first scenes in turn, for the first checkpoints: as many as leave room for three scenes, or two."""
    tasks = defaultdict(list)
    for own in scenes:
        tasks[own[0].rollout.scene.task].append([each.rollout.video for each in own[:PLAYERS]])
    chosen = list(filter(None, chain(*zip_longest(*tasks.values()))))[:MOST_SCENES]
    sizes = {video: video.stat().st_size for video in chain(*chosen)}
    width, room, found = max(2, MOST_BYTES // (3 * max([1, *sizes.values()]))), MOST_BYTES, {}
    for video in chain(*(videos[:width] for videos in chosen)):
        if (room := room - sizes[video]) < 0:
            break
        found[video_path(video)] = base64.b64encode(video.read_bytes()).decode()
    return found


def _rollout(trial: Trial, checkpoint: int) -> list[object]:
    verdict, video = trial.verdict, video_path(trial.rollout.video)
    return [checkpoint, verdict.outcome, trial.real_success, verdict.credit, verdict.reason, video]


def contents(summary: words.Summary, trials: list[Trial]) -> dict[str, Any]:
    """The checkpoint to ship comes first, then the former champion, then the others as the ranking has them."""
    first = words.shipped(summary), summary["promotion"] and summary["promotion"]["champion_before"]
    labels = sorted(map(words.label, summary["ranking"]), key=lambda name: [name != each for each in first])
    places, by_scene = {name: place for place, name in enumerate(labels)}, defaultdict(list)
    for trial in sorted(trials, key=lambda each: places[each.rollout.checkpoint.label]):
        by_scene[trial.rollout.scene.task, trial.rollout.scene.name].append(trial)
    by_name = sorted(by_scene.items(), key=lambda each: list(map(natural, each[0])))
    scenes = [
        {
            "task": task,
            "name": name,
            "instruction": own[0].rollout.scene.instruction,
            "rollouts": [_rollout(each, places[each.rollout.checkpoint.label]) for each in own],
        }
        for (task, name), own in by_name
    ]
    embedded = _embedded([own for _, own in by_name])
    return {"checkpoints": labels, "scenes": scenes, "embedded": embedded, "players": PLAYERS}
