"""Runs one policy's checkpoints, in that policy's own interpreter: `python worker.py module:Class OPTIONS`.

It imports only NumPy and the standard library. Each request and each answer is one length-prefixed .npz.
"""

from __future__ import annotations

import io
import json
import os
import pkgutil
import sys
import traceback
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np

FACTS = ("cameras", "horizon", "history", "fps", "action_names")


class Policy(Protocol):
    """It may also have `history`, `fps` and `action_names`, which docs/policies.md describes."""

    cameras: tuple[str, ...]  # the dataset's names for the images that it needs
    horizon: int  # how many actions of a chunk the robot carries out before it asks again

    def __init__(self, checkpoint: Path, **options: Any) -> None: ...

    def act(
        self, images: dict[str, np.ndarray], states: np.ndarray, instructions: list[str], seeds: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """From (B, H, W, 3) uint8 RGB and (B, width), to actions and latents, each (B, horizon or more, width)."""


def send(stream: IO[bytes], **arrays: Any) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    stream.write(buffer.tell().to_bytes(8, "big") + buffer.getvalue())
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, np.ndarray]:
    """Empty once the other side has gone."""
    content = stream.read(size := int.from_bytes(stream.read(8), "big"))
    return dict(np.load(io.BytesIO(content))) if 0 < size == len(content) else {}


def serve(loader: str, options: dict[str, Any], requests: IO[bytes], answers: IO[bytes]) -> None:
    policy: Policy
    while request := receive(requests):
        try:
            if "checkpoint" in request:
                policy = None  # type: ignore[assignment]  # frees the GPU before the next one loads
                policy = pkgutil.resolve_name(loader)(Path(str(request["checkpoint"])), **options)
                send(answers, facts=json.dumps({name: getattr(policy, name, None) for name in FACTS}))
            else:
                images = {camera: request[f"images{index}"] for index, camera in enumerate(policy.cameras)}
                texts, seeds = request["instructions"].tolist(), request["seeds"].tolist()
                actions, latents = policy.act(images, request["states"], texts, seeds)
                send(answers, actions=np.asarray(actions, np.float32), latents=np.asarray(latents, np.float32))
        except Exception as error:
            traceback.print_exc()
            send(answers, error=f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    # The loaders beside this file and the user's beside the config are found, and shadow nothing.
    sys.path += [str(Path.cwd()), sys.path.pop(0)]
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a policy prints must not land among the answers
    serve(sys.argv[1], json.loads(sys.argv[2]), sys.stdin.buffer, channel)
