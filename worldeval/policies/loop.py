"""Closed loop: a policy acts on what the world model drew, and the world model draws what it did."""

from collections.abc import Callable

import numpy as np

from worldeval import video
from worldeval.datasets.body import Body
from worldeval.datasets.clips import Cutter, between, whole
from worldeval.errors import CheckpointError
from worldeval.policies.client import Client
from worldeval.records import Episode

# From a signal (B, frames, width), to the frames (B, frames, H, W, 3) that follow those drawn so far.
Draw = Callable[[np.ndarray], np.ndarray]


class Senses:
    """What a robot has seen and felt in the steps that its policy remembers, oldest first."""

    def __init__(self, client: Client, scene: Episode, cutter: Cutter) -> None:
        client.check(scene)
        if undrawn := [camera for camera in client.facts.cameras if camera not in cutter.cameras]:
            raise CheckpointError(f"it needs the camera {undrawn[0]}, which is not drawn; add it to clip.cameras")
        self._scene, self._cutter, self._history = scene, cutter, client.facts.history
        self._views = [(each, scene.recording.images(each, [0] * self._history)) for each in client.facts.cameras]
        self.states = scene.recording.states()[[0] * self._history]

    def add(self, frames: np.ndarray, states: np.ndarray) -> None:
        """A drawn frame and a state for each of the latest steps. Each camera goes back to its recorded size."""
        tiles = dict(zip(self._cutter.cameras, np.split(frames, len(self._cutter.cameras), axis=2), strict=True))
        self._views = [
            (camera, np.concatenate([old, video.resize(tiles[camera], *old.shape[1:3])])[-self._history :])
            for camera, old in self._views
        ]
        self.states = np.concatenate([self.states, states])[-self._history :]

    def observation(self, step: int) -> tuple[object, ...]:
        now = slice(None) if self._history > 1 else 0
        seed = (self._scene.policy_seed or 0) + step
        return self.states[now], self._scene.instruction, seed, *(view[now] for _, view in self._views)


def require_inputs(client: Client, scene: Episode, cutter: Cutter, body: Body) -> None:
    """Refuse a policy that needs a camera that is not drawn, or heeds a part of the state that cannot be known."""
    senses = Senses(client, scene, cutter)
    if body.unknown.any():
        plain = senses.observation(0)
        senses.states = senses.states + body.unknown.astype(np.float32)
        (before, _), (after, _) = client.answers([plain, senses.observation(0)])
        if not np.allclose(before, after, atol=1e-5):
            raise CheckpointError(
                f"it reads the state, whose numbers {np.flatnonzero(body.unknown).tolist()} do not follow from the "
                "actions, so closed loop cannot supply them; `mode: replay` gives it recorded ones"
            )


def _by_frame(rows: np.ndarray, rest: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The mean of the steps in each frame. Where a chunk ends within a frame, `rest` fills that frame."""
    padded = np.vstack([rows, np.tile(rest, (max(edges[-1] - len(rows), 0) + 1, 1))])
    return between(padded, edges[:-1], edges[1:])


def drive(
    client: Client, scenes: list[Episode], cutter: Cutter, body: Body, seconds: float, signal: str, draw: Draw
) -> None:
    """Run scenes of one rate side by side. Only the latest frames are kept, so memory does not grow with `seconds`."""
    senses = [Senses(client, scene, cutter) for scene in scenes]
    steps, stride = whole(seconds * scenes[0].fps), cutter.seconds_per_frame * scenes[0].fps
    for step in range(0, steps, client.facts.horizon):
        answers = client.answers(each.observation(step) for each in senses)
        actions, latents = (np.stack(each)[:, : steps - step] for each in zip(*answers, strict=True))
        count = actions.shape[1]
        edges = np.rint(np.arange(whole(count / stride) + 1) * stride).astype(int)
        rows, rests = (latents, latents[:, -1]) if signal == "policy2vec" else (actions, body.resting(actions[:, -1]))
        frames = draw(np.stack([_by_frame(*each, edges) for each in zip(rows, rests, strict=True)]))
        remembered = np.arange(count)[-client.facts.history :]
        nearest = frames.shape[1] - 1 - np.rint((count - 1 - remembered) / stride).astype(int)
        for each, own, commands in zip(senses, frames, actions, strict=True):
            each.add(own[nearest.clip(0)], body.follow(each.states[-1], commands)[remembered])
