"""Drawing batches on one device. Files are written meanwhile, so that it does not wait for them."""

import gc
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

import numpy as np
import torch

from worldeval import video
from worldeval.config import Config, GenerateConfig
from worldeval.datasets.clips import Cutter
from worldeval.errors import WorldEvalError
from worldeval.models import gpus
from worldeval.models.job import source
from worldeval.models.sampler import Sampler
from worldeval.policies import loop
from worldeval.policies.client import Client
from worldeval.store import read_arrays
from worldeval.tasks.batch import Batch, Take
from worldeval.tasks.film import Film, Sink

Drawn = tuple[Take, gpus.Cost]
Clips = SimpleQueue[np.ndarray | BaseException | None]  # None: that was all


class Rig:
    """The world model loads when the first video is needed, and stays."""

    def __init__(self, config: Config, weights: Path, adapter: Path, negative: Path, cutter: Cutter) -> None:
        self.config, self._cutter = config, cutter
        self._weights, self._adapter, self._negative = weights, adapter, negative
        self._loaded: dict[object, Sampler] = {}
        self._most = 2**31  # videos at once

    def _sampler(self, settings: GenerateConfig) -> Sampler:
        if (kind := (settings.lora, settings.fp8)) not in self._loaded:
            self._loaded.clear()
            gc.collect()  # with the encoders of earlier stages, if they are still on the GPU
            torch.cuda.empty_cache()
            precision, compiled = self.config.model.precision, self.config.model.compile
            self._loaded[kind] = Sampler(self._weights, precision, self._adapter, settings, self._negative, compiled)
        self._loaded[kind].settings = settings
        return self._loaded[kind]

    def _film(self, batch: Batch, client: Client | None, sink: Sink) -> None:
        starts, seeds = [each.start for each in batch.takes], [each.seed for each in batch.takes]
        film = Film(self._sampler(batch.settings), starts, seeds, batch.projection, sink)
        if by := batch.loop:
            assert client
            client.load(by.checkpoint)
            scenes = [each.scene for each in batch.takes]
            loop.drive(client, scenes, self._cutter, by.body, by.seconds, self.config.signal, film.extend)
            return
        signals = [read_arrays(each.signal)[source(batch.projection)] for each in batch.takes if each.signal]
        for clip in np.stack(signals, 1):
            film.extend(clip[:, 1:])

    def _write(self, takes: list[Take], clips: Clips, cost: gpus.Cost) -> list[Drawn]:
        with ExitStack() as files:
            fps = 1 / self._cutter.seconds_per_frame
            adders = [files.enter_context(video.writing(each.video, fps)) for each in takes]
            while (more := clips.get()) is not None:
                if isinstance(more, BaseException):  # which leaves no file
                    raise InterruptedError
                for add, frames in zip(adders, more, strict=True):
                    add(frames)
        return [(each, {name: amount / len(takes) for name, amount in cost.items()}) for each in takes]

    def draw(self, batches: list[Batch], client: Client | None) -> Iterator[Drawn]:
        """Each video, once its file is whole. Where memory runs out, batches are halved from then on."""
        waiting, before = deque(batches), list[Future[list[Drawn]]]()
        with ThreadPoolExecutor(1) as writer:
            while waiting:
                batch, *rest = waiting.popleft().split(self._most)
                waiting.extendleft(reversed(rest))
                clips, cost = Clips(), gpus.Cost()
                written = writer.submit(self._write, batch.takes, clips, cost)
                try:
                    with gpus.timed(cost):
                        self._film(batch, client, clips.put)
                except BaseException as error:
                    clips.put(InterruptedError())
                    if not isinstance(error, torch.OutOfMemoryError):
                        raise
                    if len(batch.takes) == 1:
                        raise WorldEvalError(
                            "The GPU has too little memory for one video. Make clips smaller."
                        ) from error
                    self._most = len(batch.takes) // 2
                    waiting.appendleft(batch)
                    continue
                clips.put(None)
                yield from before.pop().result() if before else ()
                before.append(written)
            yield from before.pop().result() if before else ()
