"""The batches of a fine-tune. A step's files are read while the step before it runs."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import load_file

from worldeval.models import wan
from worldeval.models.guide import Guidance, Guide, Signal
from worldeval.models.inputs import noise_like, read_batch, write_tensors
from worldeval.models.job import Draw, Job
from worldeval.models.objective import shifted
from worldeval.store import key


class Batch:
    def __init__(self, job: Job, guide: Guide, draws: list[Draw]) -> None:
        """Does all that needs no model."""
        self.scene = read_batch([draw.clip.encodings for draw in draws])
        self.clean = self.scene.pop("video")
        self.sigma = shifted(self.clean.new_tensor([draw.level for draw in draws]), job.settings.shift)
        self.noise = noise_like(self.clean, [draw.noise_seed for draw in draws])
        self._guide = guide
        self._signals: list[Signal] = [
            (draw.projection, draw.clip.signal(draw.projection)) if draw.projection else None for draw in draws
        ]
        sketch = torch.zeros_like(self.clean) if guide.sketcher else None
        self.guidance = Guidance(guide.batched(self._signals, self.scene), sketch)
        self._unsketched: dict[int, Path] = {}
        for row, draw in enumerate(draws):
            if sketch is None or not draw.projection:
                continue
            if (path := job.resume / "sketches" / key(draw.clip, draw.projection)).exists():
                sketch[row] = load_file(path)["sketch"].to(wan.device())
            else:
                self._unsketched[row] = path

    def sketch(self) -> None:
        """A clip's sketch is the same in every epoch and costs a pass of the VAE, so it is kept until training ends."""
        if rows := list(self._unsketched):
            scene = {name: each[rows] for name, each in self.scene.items()}
            drawn = self._guide([self._signals[row] for row in rows], scene).sketch
            assert drawn is not None and self.guidance.sketch is not None
            self.guidance.sketch[rows] = drawn
            for path, sketch in zip(self._unsketched.values(), drawn, strict=True):
                write_tensors(path, {"sketch": sketch})


def feed(job: Job, guide: Guide, first: int, mine: slice, size: int) -> Iterator[list[Batch]]:
    """For each step from `first`, this rank's share of the clips in batches of `size`."""

    def read(step: int) -> list[Batch]:
        draws = list(job.draws(step))[mine] if step < job.steps else []
        return [Batch(job, guide, draws[start : start + size]) for start in range(0, len(draws), size)]

    # With a team of its own, the reader would make OpenMP put the model's threads to sleep between all operations.
    with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,)) as reader:
        coming = reader.submit(read, first)
        for step in range(first, job.steps):
            batches = coming.result()
            for batch in batches:  # before the next read, so that what it finds does not depend on timing
                batch.sketch()
            coming = reader.submit(read, step + 1)
            yield batches
