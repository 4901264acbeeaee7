"""Generate: a video of every checkpoint on every scene."""

from pathlib import Path

from worldeval.errors import CheckpointError
from worldeval.judges import Judge
from worldeval.models import signals as normalising
from worldeval.policies.client import Client, connect
from worldeval.records import Checkpoint, Rollout
from worldeval.store import read_arrays
from worldeval.tasks.answers import vet
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import LATENT_CURES, Signals, projection
from worldeval.tasks.stage import stage
from worldeval.tasks.studio import Script, Studio
from worldeval.tasks.verify import judging_meanwhile


def _require_familiar(normaliser: normalising.Normaliser, files: list[Path], with_actions: bool) -> None:
    """Latents from another training run would be drawn as some other motion, and get a confident wrong score."""
    pairs = (zip(each["policy2vec"], each["action"], strict=True) for each in map(read_arrays, files))
    clips = [{"policy2vec": latents, "action": actions} for own in pairs for latents, actions in own]
    if sign := normaliser.objection(clips, with_actions):
        raise CheckpointError(f"the adapter was not trained for its latents: {sign}. {LATENT_CURES}")


def _order(run: Run, data: Data, signals: Signals, studio: Studio) -> dict[Checkpoint, list[Path]]:
    videos, normalisers = {}, normalising.load(studio.adapter)
    for policy in run.config.policies:
        told = projection(run.config.signal, policy.name)
        with connect(policy, run.config) as client:
            for checkpoint in [each for each in data.selected if each in signals.scenes and each.policy == policy.name]:
                with signals.refusing(run, checkpoint):
                    files = signals.scenes[checkpoint] or vet(run, data, client, checkpoint, signals.meaning)
                    signals.scenes[checkpoint] = files
                    if told and run.config.signal == "policy2vec":
                        _require_familiar(normalisers[told], files, policy.can_be_asked)
                    if data.mode == "closed_loop" and isinstance(client, Client):
                        videos[checkpoint] = studio.closed_loop(policy, checkpoint, client)
                    else:
                        answers = {each.name: file for each, file in zip(data.scenes, files, strict=True)}
                        own = data.scenes_of(checkpoint)
                        scripts = [Script.replaying(data, each, told, answers[each.name]) for each in own]
                        videos[checkpoint] = studio.play(scripts, checkpoint.label)
    return videos


@stage
def generate(run: Run, data: Data, signals: Signals, studio: Studio, judge: Judge | None) -> list[Rollout]:
    """A remote `judge` is given each video as soon as it is drawn."""
    with judging_meanwhile(run, data, judge, studio):
        videos, failed = _order(run, data, signals, studio), studio.finish()
    for checkpoint, error in failed.items():
        with signals.refusing(run, checkpoint):
            raise error
    signals.require_some()
    drawn = ((each, own) for each, own in videos.items() if each not in failed)
    return [Rollout(each, *take) for each, own in drawn for take in zip(data.scenes_of(each), own, strict=True)]
