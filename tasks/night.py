"""A night: what is new since the last, and what becomes of it. Nothing here loads torch, so an empty night is quick."""

from dataclasses import dataclass
from pathlib import Path

from worldeval import lineage, plugins
from worldeval.config import PINNED, Config
from worldeval.datasets import guard, sources
from worldeval.errors import WorldEvalError
from worldeval.ledger import Champion, Ledger
from worldeval.names import natural
from worldeval.policies import checkpoints
from worldeval.progress import say
from worldeval.records import Checkpoint, Skipped
from worldeval.store import key
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage
from worldeval.tracking import registry


@dataclass(frozen=True)
class Night:
    ledger: Ledger
    champion: str | None
    candidates: dict[str, Checkpoint]  # by identity
    inputs: str  # a hash of all else that the results depend on
    is_gate: bool

    def settled(self, basis: str) -> set[str]:
        """A night's decision stands until the scores' basis changes."""
        return self.ledger.settled if self.ledger.basis == basis else set()

    def contenders(self, selected: list[Checkpoint], basis: str) -> list[str]:
        """Those to decide on. Where there is no champion, a gate's checkpoint has to be the best of all."""
        if self.is_gate:
            return [each.label for each in (self.candidates.values() if self.champion else selected)]
        fresh = (each for name, each in self.candidates.items() if name not in self.settled(basis))
        return [each.label for each in fresh if each.label != self.champion and each.digest not in self.ledger.deposed]

    @property
    def is_like_the_last(self) -> bool:
        ledger = self.ledger
        same = self.inputs == ledger.inputs and stamps(ledger.folders) == ledger.stamps
        return same and ledger.seen >= self.candidates.keys()


def stamps(paths: list[Path]) -> str:
    return key([sorted(guard.stamps(path).items()) for path in paths])


def _inputs(config: Config) -> str:
    data = [path for each in config.data for path in (sources.located(each, config).path, each.labels) if path]
    tables = filter(None, (config.score.real_results, *config.score.proxies.values()))
    loaders = (name for each in config.policies for name in (each.loader, each.options.get("load")))
    own = config.judge.name, config.score.features, *(each.reader for each in config.data), *loaders
    code = lineage.code()["code_version"], [plugins.code(name, config.root) for name in own]
    return key(config, code, stamps([*data, *tables]))


def _one(found: list[Checkpoint], name: str, setting: str) -> Checkpoint:
    first, *others = checkpoints.select(found, [name], setting)
    if others:
        raise WorldEvalError(f"{setting} is {name}, which fits both {first.label} and {others[0].label}. Name one.")
    return first


def _gated(config: Config, found: list[Checkpoint], waiting: list[Skipped], named: list[str]) -> list[Checkpoint]:
    """An older checkpoint must not pass in place of one that is still being written."""
    if named:
        return checkpoints.select(found, named, "The gate")
    newest = {each.policy: each for each in checkpoints.select(found, config.select.checkpoints, "select.checkpoints")}
    for each in waiting:
        if (last := newest.get(each.name.partition("/")[0])) is None or natural(each.name) > natural(last.label):
            raise WorldEvalError(f"The newest checkpoint, {each.name}, is not finished: {each.reason}.")
    return list(newest.values())


def _obey(run: Run, ledger: Ledger, found: list[Checkpoint], is_gate: bool) -> None:
    """Each change of nightly.champion takes effect once. The gate only supposes it."""
    if (named := run.config.nightly.champion) == ledger.named:
        return
    if named:
        old, new = ledger.champion, Champion.crown(run.config, _one(found, named, "nightly.champion"), run.store)
        ledger.champion, ledger.deposed = new, (ledger.deposed | ({old.digest} if old else set())) - {new.digest}
    ledger.named = named
    if not is_gate:
        ledger.write(run.config)


@stage
def look(run: Run, gated: list[str] | None = None) -> Night:
    """Fix the run's adapter and add the champion. `gated` names the only candidates; if empty, each policy's newest."""
    config, ledger, champion = run.config, Ledger.read(run.config), None
    if served := [each.name for each in config.policies if not each.checkpoints]:
        raise WorldEvalError(f"{served[0]} has no `checkpoints`, so nothing tells whether its server has new weights.")
    config = config.model_copy(update={"adapter": str(registry.find(config, config.adapter or PINNED).version)})
    (found, waiting), inputs = checkpoints.sweep(config.policies, run.store), _inputs(config)
    _obey(run, ledger, found, gated is not None)
    listed = checkpoints.select(found, config.select.checkpoints, "select.checkpoints")
    chosen = listed if gated is None else _gated(config, found, waiting, gated)
    if ledger.champion:
        config, champion = ledger.champion.among(config, found)
        # The run may wait hours for a GPU, while a trainer overwrites it.
        config = config.model_copy(update={"require": config.require | {champion: ledger.champion.digest}})
        if gated is not None:  # or it would pass for the others
            chosen = [each for each in chosen if each.label != champion] or chosen
    ranked = [each.label for each in chosen] + ([champion] if champion else [each.label for each in listed])
    select = config.select.model_copy(update={"checkpoints": tuple(dict.fromkeys(ranked))})
    run.config, policies = config.model_copy(update={"select": select}), {each.name: each for each in config.policies}
    candidates = {key(each.label, each.digest, policies[each.policy].identity()): each for each in chosen}
    say(f"New checkpoints: {len(candidates.keys() - ledger.seen)}. The champion is {champion or 'not chosen'}.")
    return Night(ledger, champion, candidates, inputs, gated is not None)
