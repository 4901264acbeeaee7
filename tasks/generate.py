"""Generate: a video of every checkpoint on every scene."""

from pathlib import Path

from worldeval import video
from worldeval.models.guide import Signal
from worldeval.models.inputs import read_batch
from worldeval.models.sampler import Sampler
from worldeval.records import Rollout, Segment
from worldeval.store import key, read_arrays, seed_from
from worldeval.tasks.encode import Encodings
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import Signals, projection
from worldeval.tasks.stage import batches, stage

VERSION = 1


def _signal(kind: str, rollout: Rollout) -> Signal:
    if kind == "none":
        return None
    (segment,) = rollout.segments
    return projection(kind, rollout.checkpoint.policy), read_arrays(segment.signal)[kind][segment.window]


@stage
def generate(run: Run, data: Data, encodings: Encodings, signals: Signals, adapter: Path) -> list[Rollout]:
    config, fps = run.config, 1 / data.cutter.seconds_per_frame
    negative = encodings.texts[config.generate.negative_prompt]
    model = key(run.weights_digest("transformer", "vae"), config.model.precision, run.store.digest(adapter))
    inputs = {each.digest: [encodings.starts[each.digest], encodings.texts[each.instruction]] for each in data.scenes}
    # The noise is the scene's, so every checkpoint meets the same.
    seeds = {each.digest: seed_from(config.seed, each.digest) for each in data.scenes}
    rollouts = []
    for checkpoint, files in signals.scenes.items():
        for scene, file in zip(data.scenes, files, strict=True):
            segment = Segment(file, window=0)
            start = [path.stem for path in inputs[scene.digest]], seeds[scene.digest]
            told = config.signal != "none" and [projection(config.signal, checkpoint.policy), segment.signal.stem]
            path = run.store.path("videos", key(VERSION, model, config.generate.identity(), fps, start, [told]), ".mp4")
            rollouts.append(Rollout(checkpoint, scene, data.cutter.cameras, (segment,), path))

    if missing := list({each.video: each for each in rollouts if run.store.needs("generate", each.video)}.values()):
        sample = Sampler(run.weights, config.model.precision, adapter, config.generate)
        negative_text = read_batch([[negative]])["text"]
        for batch in batches(missing, config.generate.batch_size, "Generating videos"):
            clips = sample(
                read_batch([inputs[each.scene.digest] for each in batch]),
                [_signal(config.signal, each) for each in batch],
                [seeds[each.scene.digest] for each in batch],
                negative_text,
            )
            for rollout, clip in zip(batch, clips, strict=True):
                video.write(rollout.video, clip, fps)
    return rollouts
