"""Score, continued: the Frechet distance between each checkpoint's videos and the scenes' recordings."""

from collections import defaultdict
from functools import cache

import numpy as np

from worldeval import plugins, video
from worldeval.models import gpus
from worldeval.progress import counted, say
from worldeval.records import Rollout
from worldeval.stats import frechet
from worldeval.store import key, read_json, write_json
from worldeval.tasks.ingest import Data
from worldeval.tasks.real import Cell
from worldeval.tasks.run import Run

VERSION = 2
FRECHET_FRAMES = 4  # of each video, evenly spaced up to its last


def _spaced(frames: np.ndarray) -> np.ndarray:
    return frames[video.evenly(len(frames), FRECHET_FRAMES + 1)[1:]]


def distances(run: Run, data: Data, rollouts: list[Rollout]) -> tuple[str | None, dict[Cell, float]]:
    """The name of the Frechet distance, and its value between each cell's videos and its scenes' recordings."""
    settings, cutter = run.config.score, data.cutter
    if not settings.features:
        return None, {}
    # It depends on the sample's size, so only the scenes that every checkpoint met count.
    shared = min(map(data.scenes_of, {each.checkpoint for each in rollouts}), key=len)
    scenes = {task: [each for each in shared if each.task == task and not each.is_photograph] for task in data.tasks}
    cells, names = defaultdict[Cell, list[Rollout]](list), {each.name for each in shared}
    for rollout in (each for each in rollouts if each.scene.name in names):
        cells[rollout.checkpoint, rollout.scene.task].append(rollout)
    network = key(VERSION, settings.features, plugins.code(settings.features, run.config.root))
    paths = {
        cell: run.store.path("distances", key(network, [each.video.stem for each in own]), ".json")
        for cell, own in cells.items()
        if scenes[cell[1]]
    }
    name = run.store.path("distances", network, ".json")
    if (missing := [cell for cell, path in paths.items() if run.store.needs("score", path)]) or not name.exists():
        try:
            features: frechet.Features = plugins.resolve(settings.features, "score.features", frechet.NETWORKS)(
                settings
            )
        except OSError as error:  # the ranking does not depend on it
            say(f"There is no Frechet distance, because the weights of {settings.features} cannot be had: {error}")
            return None, {}
        write_json(name, features.name)

    @cache
    def recorded(task: str) -> np.ndarray:
        frames = (_spaced(np.r_[0, cutter.segments(each)[:, 1:].ravel()]) for each in scenes[task])
        return features(np.vstack(list(map(cutter.pixels, scenes[task], frames, strict=True))))

    for cell in counted(missing, len(missing), "Measuring Frechet distances"):
        with gpus.timed(run.spent[cell[0]]):
            generated = features(np.vstack([_spaced(video.read(each.video)) for each in cells[cell]]))
            # In a list, because a bare number that was cut short would still be read.
            write_json(paths[cell], [frechet.distance(generated, recorded(cell[1]))])
    return read_json(name), {cell: read_json(path)[0] for cell, path in paths.items()}
