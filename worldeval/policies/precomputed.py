"""Latents that were computed elsewhere, in either of the formats of the paper's code."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import h5py
import numpy as np

from worldeval.errors import CheckpointError, UnsafeError
from worldeval.policies.checkpoints import require_unchanged
from worldeval.records import Checkpoint, Episode


def _from_dictionary(path: Path) -> dict[PurePosixPath, np.ndarray | Path]:
    """Only tensors and arrays are rebuilt, so the file cannot run code."""
    import torch

    rebuild = np.empty(0).__reduce__()[0]
    kinds = [type(np.dtype(kind)) for kind in ("f2", "f4", "f8")]
    allowed = [rebuild, (rebuild, "numpy.core.multiarray._reconstruct"), np.ndarray, np.dtype, *kinds]
    with torch.serialization.safe_globals(allowed):  # type: ignore[arg-type]
        lists = torch.load(path, "cpu", weights_only=True)
    pairs = zip(lists["file_path"], lists["encoded_action"], strict=True)
    return {PurePosixPath(name): torch.as_tensor(each).detach().float().numpy() for name, each in pairs}


class Precomputed:
    """A checkpoint is a `.pt` dictionary, or a folder of copies of the episodes' files that have `action_embed`."""

    def identity(self, checkpoint: Checkpoint) -> str:
        return checkpoint.digest

    def load(self, checkpoint: Checkpoint) -> None:
        copies = {PurePosixPath(file): file for file in checkpoint.path.rglob("*.hdf5")}
        try:
            self._latents = copies if checkpoint.path.is_dir() else _from_dictionary(checkpoint.path)
        except (pickle.UnpicklingError, RuntimeError, KeyError, TypeError, ValueError, EOFError) as error:
            raise CheckpointError("it is not a dictionary of only `file_path` and `encoded_action` lists") from error
        self._checkpoint, self._by_name = checkpoint, defaultdict(list)
        for name in self._latents:
            self._by_name[name.name].append(name)

    def _of(self, episode: Episode) -> np.ndarray:
        """Its listed path is another machine's, so take the one that ends most like the episode's."""
        file, depth = episode.recording.files[0], 1
        fits = self._by_name[file.name]
        while len(fits) > 1 and depth < len(file.parts):
            depth += 1
            fits = [name for name in fits if name.parts[-depth:] == file.parts[-depth:]]
        if len(fits) != 1:
            raise CheckpointError(f"it has no latents that are clearly those of {episode.name}")
        if isinstance(latents := self._latents[fits[0]], np.ndarray):
            return latents
        try:
            with h5py.File(latents) as copy:
                return copy["action_embed"][()].astype(np.float32)
        except (OSError, KeyError) as error:
            raise CheckpointError(f"{latents} has no readable action_embed") from error

    def replay(self, episodes: list[Episode]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The recorded actions, which only teach the adapter to read latents, and the latents, spread evenly."""
        found = list(map(self._of, episodes))
        require_unchanged(self._checkpoint)
        for episode, latents in zip(episodes, found, strict=True):
            rows = latents.reshape(-1, latents.shape[-1])
            if not (rows.size and np.isfinite(rows).all()):
                raise UnsafeError("not_finite", f"its latents of {episode.name} are empty or not finite")
            yield episode.recording.actions(), rows[np.arange(episode.frames) * len(rows) // episode.frames]
