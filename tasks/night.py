"""A night: what is new since the last, and what becomes of it. Nothing here loads torch, so an empty night is quick."""

from dataclasses import dataclass
from pathlib import Path

from worldeval import lineage, plugins
from worldeval.config import PINNED, Config
from worldeval.datasets import guard, sources
from worldeval.errors import WorldEvalError
from worldeval.ledger import Champion, Ledger
from worldeval.policies import checkpoints
from worldeval.progress import say
from worldeval.records import Checkpoint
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
        fresh = (each.label for name, each in self.candidates.items() if name not in self.settled(basis))
        return [each for each in fresh if each != self.champion]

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


def _sweep(run: Run) -> list[Checkpoint]:
    return checkpoints.sweep(run.config.policies, run.store)[0]


@stage
def look(run: Run, gated: list[str] | None = None) -> Night:
    """Fix the run's adapter and add the champion. `gated` names the only candidates; if empty, each policy's newest."""
    config, ledger = run.config, Ledger.read(run.config)
    if served := [each.name for each in config.policies if not each.checkpoints]:
        raise WorldEvalError(f"{served[0]} has no `checkpoints`, so nothing tells whether its server has new weights.")
    config = config.model_copy(update={"adapter": str(registry.find(config, config.adapter or PINNED).version)})
    found, inputs, champion = _sweep(run), _inputs(config), None
    if (named := config.nightly.champion) and named != ledger.named:
        ledger.champion = Champion.crown(config, _one(found, named, "nightly.champion"), run.store)
    if named != ledger.named:
        ledger.named = named
        ledger.write(config)
    chosen = checkpoints.select(
        found, gated or config.select.checkpoints, "The gate" if gated else "select.checkpoints"
    )
    if gated == []:
        chosen = list({each.policy: each for each in chosen}.values())
    if ledger.champion:
        config, champion = ledger.champion.among(config, found)
    if champion or gated is None:
        ranked = tuple(dict.fromkeys(filter(None, [*(each.label for each in chosen), champion])))
        config = config.model_copy(update={"select": config.select.model_copy(update={"checkpoints": ranked})})
    run.config, policies = config, {each.name: each.identity() for each in config.policies}
    night = Night(
        ledger,
        champion,
        {key(each.label, each.digest, policies[each.policy]): each for each in chosen},
        inputs,
        gated is not None,
    )
    say(
        f"{len(night.candidates.keys() - ledger.seen)} checkpoints are new. The champion is {champion or 'not chosen'}."
    )
    return night
