"""Splitting episodes into scenes, training episodes and checks."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import filterfalse, islice

from worldeval.errors import WorldEvalError
from worldeval.names import matched, natural
from worldeval.records import Episode
from worldeval.store import key

CHECKED = 5  # at most one labelled episode in this many is a check
LEAST_CHECKS = 10  # of each outcome, for a self-check to mean anything


Taught = Callable[[Episode], bool]  # whether a pinned adapter was trained on it


def _first(episodes: list[Episode], count: int, taught: Taught | None = None) -> list[Episode]:
    """Chosen by a hash of the name, so that most scenes stay scenes as a dataset grows."""
    return list(
        islice(filterfalse(taught or (lambda each: False), sorted(episodes, key=lambda each: key(each.name))), count)
    )


def split(
    by_use: dict[str, list[Episode]], per_task: int, taught: Taught | None = None
) -> tuple[list[Episode], list[Episode]]:
    """Scenes and training episodes, given the episodes of each `use`.

    Where a task has no scenes set aside, at most a third of its episodes become scenes. An episode that a checkpoint
    produced is never one, because that checkpoint would see its own rollout. Tasks that differ only in letter case or
    spacing are one. A photograph can only be a scene. What is `taught` is never held out.
    """
    spellings = {matched(each.task): each.task for own in by_use.values() for each in reversed(own)}
    given, by_use = by_use, {use: [] for use in by_use}
    for use, own in given.items():
        for each in own:
            by_use["scenes" if each.is_photograph else use].append(replace(each, task=spellings[matched(each.task)]))
    candidates: dict[str, dict[str, list[Episode]]] = defaultdict(lambda: {"scenes": [], "both": []})
    for use in ("scenes", "both"):
        for episode in {each.digest: each for each in by_use[use]}.values():
            if episode.instruction and episode.checkpoint is None:
                candidates[episode.task][use].append(episode)
    scenes = [
        scene
        for task in candidates.values()
        for scene in _first(task["scenes"], per_task, taught)
        or _first(task["both"], min(per_task, len(task["both"]) // 3), taught)
    ]
    if not scenes:
        raise WorldEvalError(
            "No episode can be a scene: a task needs three episodes that have an instruction and that no checkpoint "
            "produced. Under `data`, set `task` to count a dataset's episodes as one task, or add `use: scenes` data."
        )
    held_out = {episode.digest for episode in (*scenes, *by_use["scenes"])}
    training = {each.digest: each for each in (*by_use["both"], *by_use["training"]) if each.digest not in held_out}
    if not training:
        raise WorldEvalError("No episode is left to train on. Add data with `use: training` that is not also a scene.")
    return sorted(scenes, key=lambda scene: (scene.task, natural(scene.name))), list(training.values())


def places(scenes: list[Episode]) -> dict[str, int]:
    """By name, each scene's place in a shuffled order of its task. Whoever takes fewer scenes takes the first."""
    tasks = ([each for each in scenes if each.task == task] for task in {each.task for each in scenes})
    return {each.name: place for own in tasks for place, each in enumerate(_first(own, len(own)))}


def some(episodes: list[Episode], tasks: int) -> list[Episode]:
    """As many of each task as a self-check needs."""
    by_task = defaultdict(list)
    for episode in episodes:
        by_task[episode.task].append(episode)
    return [each for own in by_task.values() for each in _first(own, max(LEAST_CHECKS, 40 // tasks))]


def checks(training: list[Episode], tasks: set[str], taught: Taught | None = None) -> list[Episode]:
    """Labelled episodes to keep from the adapter and the judge, so that both can be tested. None, if too few fail.

    Those that a checkpoint produced are drawn apart from the others, since only they have latents of their own.
    """
    alike = defaultdict(list)
    for each in training:
        if each.task in tasks and each.success is not None:
            alike[each.task, each.success, each.checkpoint is None].append(each)
    labelled = len({task for task, *_ in alike})  # so that scenes of a new task change nothing that is trained on
    chosen = [each for own in alike.values() for each in some(_first(own, len(own) // CHECKED, taught), labelled)]
    return chosen if sum(not each.success for each in chosen) >= LEAST_CHECKS else []
