"""A policy behind an openpi websocket server. It gives actions, and no latents."""

from pathlib import Path
from typing import Any

import msgpack
import numpy as np
from websockets.sync.client import connect


def _packed(array: np.ndarray) -> dict[bytes, Any]:
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}


def _unpacked(value: dict[Any, Any]) -> Any:
    return np.frombuffer(value[b"data"], value[b"dtype"]).reshape(value[b"shape"]) if b"__ndarray__" in value else value


class Policy:
    def __init__(
        self,
        checkpoint: Path,
        url: str,
        horizon: int,
        images: dict[str, str],
        state: dict[str, list[int]] | None = None,
        channels_first: bool = False,
    ) -> None:
        """`images` gives the camera for each of the server's keys, and `state` the first and end index for each."""
        self._images, self._channels_first = images, channels_first
        self._state = {key: slice(*span) for key, span in state.items()} if state else {"state": slice(None)}
        self.cameras, self.horizon = tuple(dict.fromkeys(images.values())), horizon
        self._server = connect(url, compression=None, max_size=None, ping_interval=None)
        self._server.recv()  # its metadata

    def _ask(self, observation: dict[str, Any]) -> np.ndarray:
        nested: dict[str, Any] = {}
        for key, value in observation.items():
            outer, dot, inner = key.partition(".")
            (nested.setdefault(outer, {}) if dot else nested)[inner or outer] = value
        self._server.send(msgpack.packb(nested, default=_packed))
        if isinstance(reply := self._server.recv(), str):
            raise RuntimeError(f"the server answered: {reply.strip().splitlines()[-1]}")
        return msgpack.unpackb(reply, object_hook=_unpacked)["actions"]

    def act(
        self, images: dict[str, np.ndarray], states: np.ndarray, instructions: list[str], seeds: list[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        axes, chunks = (2, 0, 1) if self._channels_first else (0, 1, 2), []
        for row, instruction in enumerate(instructions):
            seen = {key: images[camera][row].transpose(axes) for key, camera in self._images.items()}
            felt = {key: states[row, span] for key, span in self._state.items()}
            chunks.append(self._ask({**seen, **felt, "prompt": instruction}))
        return np.stack(chunks), np.stack(chunks)[..., :0]
