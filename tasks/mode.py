"""Choosing between closed loop and replay, and the clips that the choice needs."""

from contextlib import suppress

from worldeval.config import Config
from worldeval.datasets.clips import Cutter
from worldeval.errors import CheckpointError, WorldEvalError
from worldeval.names import matched
from worldeval.policies.client import Client, Facts, connect
from worldeval.records import Checkpoint, Episode
from worldeval.store import Store, read_json, write_json


def interview(config: Config, checkpoints: list[Checkpoint], store: Store) -> list[Facts]:
    """What each policy needs, from its first checkpoint that loads."""
    found = []
    for policy in (each for each in config.policies if each.can_be_asked):
        with connect(policy, config) as client:
            assert isinstance(client, Client)
            for checkpoint in (each for each in checkpoints if each.policy == policy.name):
                with suppress(CheckpointError):  # it is refused later, with its cause
                    if not (path := store.path("facts", client.identity(checkpoint), ".json")).exists():
                        client.load(checkpoint)
                        write_json(path, client.facts)
                    found.append(Facts.model_validate(read_json(path)))
                    break
    return found


def _horizons(config: Config, scenes: list[Episode], training: list[Episode]) -> dict[str, float]:
    """A task lasts as long as its longest recording, unless the config says otherwise."""
    tasks = {matched(scene.task): scene.task for scene in scenes}
    if unknown := [name for name in config.horizon_seconds if matched(name) not in tasks]:
        raise WorldEvalError(f"horizon_seconds names '{unknown[0]}', and the scenes' tasks are {list(tasks.values())}.")
    longest = dict.fromkeys(tasks.values(), 0.0)
    for episode in (*scenes, *training):
        if episode.task in longest:
            longest[episode.task] = max(longest[episode.task], episode.seconds)
    horizons = longest | {tasks[matched(name)]: seconds for name, seconds in config.horizon_seconds.items()}
    if unseen := [task for task, seconds in horizons.items() if not seconds]:
        raise WorldEvalError(f"No recording shows how long '{unseen[0]}' takes. Give its horizon_seconds.")
    return horizons


def choose(
    config: Config, scenes: list[Episode], training: list[Episode], policies: list[Facts]
) -> tuple[Cutter, dict[str, float]]:
    """How to cut clips, and each task's horizon in seconds. Replay has none: it lasts as long as the recording."""
    photograph = next((scene for scene in scenes if scene.is_photograph), None)
    precomputed = next((policy.name for policy in config.policies if not policy.can_be_asked), None)
    if precomputed and config.mode == "closed_loop":
        raise WorldEvalError(f"{precomputed} is latents in files, and cannot be asked. Use `mode: replay`.")
    if config.mode != "replay" and not precomputed:
        horizons = _horizons(config, scenes, training)
        longest, fastest = max(horizons.values()), max(scene.fps for scene in scenes)
        chunk = min([longest, *(each.horizon / fastest for each in policies)])
        if config.mode or photograph or config.horizon_seconds or chunk < longest - 1e-9:
            needed = {camera for each in policies for camera in each.cameras}
            cameras = config.clip.cameras or tuple(sorted(needed.intersection(scenes[0].cameras)))
            return Cutter.fitting(config.clip.model_copy(update={"cameras": cameras}), scenes, chunk), horizons
    if photograph:
        raise WorldEvalError(f"{photograph.name} is a photograph, and replay needs a recording. Use closed loop.")
    return Cutter.fitting(config.clip, scenes), {}
