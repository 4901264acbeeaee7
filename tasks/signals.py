"""Encode, continued: the signals, from recorded actions and from what the checkpoints do in recorded episodes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from worldeval import names
from worldeval.config import FROM_ACTIONS, Config, PolicyConfig
from worldeval.datasets.guard import UnreadableError
from worldeval.datasets.meaning import Meaning
from worldeval.errors import CheckpointError, UnsafeError, WorldEvalError
from worldeval.policies.checkpoints import reference
from worldeval.policies.client import connect
from worldeval.progress import counted, say
from worldeval.records import Checkpoint, Episode, Flag, Skipped
from worldeval.tasks.answers import Cut, actions_in, recorded, replayed, stored, vet
from worldeval.tasks.ingest import Data, suspect
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

LATENT_CURES = (
    "Rank it with `signal: action`. Or give its training run a `name` of its own and add episodes that it produced, "
    "or a `reference` and a dataset marked `demonstrations: true`; either trains a new adapter"
)

Files = dict[str, dict[str, Path]]  # by an episode's digest, then by projection


@dataclass(frozen=True)
class Signals:
    meaning: Meaning
    training: Files
    held_out: Files
    # Of the checkpoints that can be ranked, for the recordings that they are shown. Replay draws from these.
    scenes: dict[Checkpoint, list[Path]] = field(default_factory=dict)
    # The same, of those that are not selected and come before one that is, for the safety detector to compare with.
    earlier: dict[Checkpoint, list[Path]] = field(default_factory=dict)
    refused: list[Skipped] = field(default_factory=list)  # the others
    unsafe: list[Flag] = field(default_factory=list)  # some of those
    pool: set[Checkpoint] = field(default_factory=set)  # those whose rollouts or latents the adapter learns from

    @contextmanager
    def refusing(self, run: Run, checkpoint: Checkpoint) -> Iterator[None]:
        """A checkpoint that fails is refused, and the others go on."""
        try:
            yield
        except UnreadableError as error:
            raise suspect(run, error) from error
        except CheckpointError as error:
            self.scenes.pop(checkpoint, None)
            self.refused.append(Skipped(checkpoint.label, str(error)))
            if isinstance(error, UnsafeError):
                self.unsafe.append(Flag(checkpoint.label, error.kind, "policy", str(error)))
            say(f"Refused {checkpoint.label}: {error}")

    def require_some(self) -> None:
        if not self.scenes:
            raise WorldEvalError(f"Every checkpoint was refused. {self.refused[0].name}: {self.refused[0].reason}")


def projection(kind: str, policy: str) -> str | None:
    """Actions mean the same whoever gave them. Latents mean something only within their training run."""
    return {"none": None, "policy2vec": f"{kind}/{policy}"}.get(kind, kind)


def _produced(data: Data) -> dict[Checkpoint, list[Episode]]:
    """The training episodes and checks of the checkpoints that produced some."""
    by_label = defaultdict(list)
    for episode in (*data.training, *data.checks):
        by_label[episode.checkpoint and names.label(episode.checkpoint)].append(episode)
    return {each: own for each in data.checkpoints if (own := by_label[names.label(each.label)])}


def _demonstrator(config: Config, data: Data, policy: PolicyConfig, producers: list[Checkpoint]) -> Checkpoint | None:
    """Whose latents stand for the demonstrations. A new checkpoint or run must not change it, or all trains again."""
    if policy.reference:
        return reference(policy, data.checkpoints)
    only_demonstrations = not producers and not any(each.reference for each in config.policies)
    known = [each for each in data.checkpoints if not data.lesson or each.digest in data.lesson.pool]
    choices = known if only_demonstrations and config.signal == "policy2vec" else producers
    return next((each for each in reversed(choices) if each.policy == policy.name), None)


def _add_policy(
    run: Run, data: Data, policy: PolicyConfig, produced: dict[Checkpoint, list[Episode]], signals: Signals
) -> None:
    config, own = run.config, [each for each in data.checkpoints if each.policy == policy.name]
    name, selected = f"policy2vec/{policy.name}", set(data.selected)
    uses: list[tuple[Files, Cut]] = []
    if "policy2vec" in config.train.signals and "policy2vec" in policy.signals:
        uses += [(signals.training, data.cutter.windows)] * (not data.lesson)
        uses += [(signals.held_out, data.cutter.segments)] * (config.signal == "policy2vec")
    demonstrator = _demonstrator(config, data, policy, list(produced)) if uses else None
    demonstrations = [each for each in (*data.showable, *data.scenes) if each.demonstration]
    previous = {before for before, each in pairwise(own) if each in selected}
    earlier = {each for each in own if any(each.step < other.step for other in selected.intersection(own))} - selected
    with connect(policy, config) as client:
        for checkpoint in counted(own, len(own), f"Running {policy.name}'s checkpoints"):
            # An episode has latents only from the checkpoint that produced it; a demonstration, from the reference.
            its = [*produced.get(checkpoint, ()), *demonstrations * (checkpoint == demonstrator)] if uses else []
            with signals.refusing(run, checkpoint):
                # In closed loop, once one has passed, the others wait until they are loaded to make their videos.
                waits = data.mode == "closed_loop" and not its and any(each in signals.scenes for each in own)
                needed = its or (checkpoint in selected and not waits)
                answers = vet(run, data, client, checkpoint, signals.meaning) if needed else []
                if checkpoint in selected:
                    signals.scenes[checkpoint] = answers
                for files, cut in uses:
                    episodes = [each for each in its if each.digest in files]
                    for each, path in zip(
                        episodes, replayed(run, data, client, checkpoint, episodes, cut), strict=True
                    ):
                        files[each.digest][name] = path
                if any(each.digest in signals.training for each in (*produced.get(checkpoint, ()), *its)):
                    signals.pool.add(checkpoint)
                if checkpoint in earlier and (checkpoint in previous or stored(run, data, client, checkpoint)):
                    with suppress(CheckpointError):  # a broken one is nothing to compare with
                        signals.earlier[checkpoint] = vet(run, data, client, checkpoint, signals.meaning)
    taught = data.lesson.projections if data.lesson else {name for each in signals.training.values() for name in each}
    if config.signal == "policy2vec" and name not in taught:
        for checkpoint in (each for each in own if each in signals.scenes):
            with signals.refusing(run, checkpoint):
                raise CheckpointError(f"no training episode teaches the latents of {policy.name}. {LATENT_CURES}")


@stage
def encode_signals(run: Run, data: Data) -> Signals:
    kinds: list[str] = [each for each in FROM_ACTIONS if each in ("action", *run.config.train.signals)]
    to_teach = [] if data.lesson else data.training
    training, held_out = (
        {each.digest: dict.fromkeys(kinds, recorded(run, each, cut)) for each in episodes}
        for episodes, cut in ((to_teach, data.cutter.windows), (data.held_out, data.cutter.segments))
    )
    learned = (each["action"] for each in training.values())
    meaning = data.lesson.meaning if data.lesson else Meaning.of(data.actions, data.training, actions_in(learned))
    signals, produced = Signals(meaning, training, held_out), _produced(data)
    for policy in run.config.policies:
        _add_policy(run, data, policy, produced, signals)
    signals.require_some()
    return signals
