"""Train: fine-tune the adapter."""

from pathlib import Path

from worldeval.models import gpus, guide
from worldeval.models.job import Job, TrainingClip
from worldeval.models.launch import launch, rank_count
from worldeval.models.muon import resumable
from worldeval.progress import counted
from worldeval.store import atomic, key, read_versioned, write_json
from worldeval.tasks.adapter import Adapter, Lesson, base, trace
from worldeval.tasks.encode import Encodings
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import Signals
from worldeval.tasks.stage import stage
from worldeval.tracking import registry

VERSIONS = {False: 3, True: 4}  # by whether clips are chained


def _identity(clip: TrainingClip) -> tuple[list[str], list[tuple[str, str]], int]:
    """Files in the store are named for their content."""
    signals = sorted((name, path.stem) for name, path in clip.signals.items())
    return [path.stem for path in clip.encodings], signals, clip.window


def _guide(run: Run, clips: list[TrainingClip], projections: list[str], chained: bool) -> Path:
    settings, seed = run.config.train, run.config.seed
    steps = settings.sketch_steps if projections and settings.wiring == "frames" else 0
    folder = run.store.path("guides", key(VERSIONS[chained], steps, seed, projections, list(map(_identity, clips))), "")
    if run.store.needs("train", folder):
        with resumable(folder) as saved, atomic(folder) as scratch, gpus.timed(run.spent["train"]):
            progress = counted(range(steps), steps, "Training the sketcher")
            guide.fit(clips, projections, steps, progress, seed, saved, chained).save(scratch)
    return folder


def _lesson(run: Run, data: Data, signals: Signals, projections: list[str], path: Path) -> Lesson:
    if path.exists():
        traces = read_versioned(path)["traces"]
    else:  # a scripted robot may repeat its actions exactly, and those say nothing
        held_out = (each for each in (*data.scenes, *data.checks) if not each.is_photograph)
        traces = set(map(trace, data.training)) - set(map(trace, held_out))
    failing = {name for each in data.training if each.success is False for name in signals.training[each.digest]}
    return Lesson(
        project=run.config.root.resolve(),
        traces=frozenset(traces),
        base=base(run),
        clip=run.config.clip,
        cutter=data.cutter,
        meaning=signals.meaning,
        projections={name: name in failing for name in projections},
        episodes=frozenset(signals.training),
        pool=frozenset(each.digest for each in signals.pool),
    )


@stage
def train(run: Run, data: Data, encodings: Encodings, signals: Signals, pin: bool) -> Adapter:
    """A project's first adapter is pinned, and a later one only on request."""
    config, settings = run.config, run.config.train
    clips = [
        TrainingClip(
            encodings=[clip, encodings.texts[episode.instruction]],
            signals=signals.training[episode.digest],
            window=index,
        )
        for episode in data.training
        for index, clip in enumerate(encodings.clips[episode.digest])
    ]
    clips.sort(key=_identity)
    projections = sorted(
        {name for clip in clips for name in clip.signals if name.partition("/")[0] in settings.signals}
    )
    model = run.weights_digest("transformer"), config.model.precision
    name = key(
        VERSIONS[data.cutter.chained],
        model,
        settings.identity(),
        config.seed,
        projections,
        signals.meaning,
        list(map(_identity, clips)),
    )
    adapter, path = run.store.path("adapters", name, ""), run.store.path("lessons", name, ".json")
    if not adapter.exists() and (entry := registry.holding(config, name)):
        registry.download(config, entry, adapter, path)
    if run.store.needs("train", adapter):
        job = Job(
            weights=run.weights,
            precision=config.model.precision,
            compile=config.model.compile,
            settings=settings,
            seed=config.seed,
            clips=clips,
            projections=projections,
            actions=vars(signals.meaning),
            guide=_guide(run, clips, projections, data.cutter.chained),
            # DeepSpeed's resume files fit only the layout that wrote them.
            resume=config.state / "training" / f"{name}-{rank_count(settings)}-ranks-zero{settings.zero_stage}",
            output=adapter,
        )
        with gpus.timed(run.spent["train"], rank_count(settings)):
            for _ in counted(launch(job), job.steps, "Training the adapter"):
                pass
    write_json(path, lesson := _lesson(run, data, signals, projections, path))
    return Adapter(adapter, registry.add(config, data.versions, adapter, path, run.spent["train"], pin), lesson)
