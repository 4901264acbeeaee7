"""Race: draw a night's checkpoints on more and more scenes, until each decision is certain."""

from collections import Counter
from dataclasses import replace

from worldeval.judges import Judge
from worldeval.records import Rollout, Verdict
from worldeval.stats import promotion
from worldeval.tasks.generate import generate
from worldeval.tasks.ingest import Data
from worldeval.tasks.night import Night
from worldeval.tasks.run import Run
from worldeval.tasks.safety import of_answers
from worldeval.tasks.signals import Signals
from worldeval.tasks.studio import Studio
from worldeval.tasks.verify import verify


def race(run: Run, night: Night, basis: str, data: Data, signals: Signals, studio: Studio, judge: Judge) -> Data:
    """The data, with the checkpoints that did not need every scene."""
    looks = promotion.looks(max(Counter(each.task for each in data.chosen).values()))
    if not run.config.nightly.stop_early or len(looks) == 1:
        return data
    contenders = night.contenders(data.selected, basis)
    counts = dict.fromkeys((each.label for each in data.selected), looks[0])
    if night.ledger.basis == basis:
        counts |= {label: night.ledger.stopped.get(label, looks[-1]) for label in counts.keys() - set(contenders)}
    judged: dict[str, list[tuple[Rollout, Verdict]]] = {}
    wanted, unsafe = {*contenders, night.champion}, None
    while contenders and wanted:
        part = replace(data, stopped=counts, selected=[each for each in data.selected if each.label in wanted])
        rollouts = generate(run, part, signals, studio, judge)
        judged |= {label: [] for label in wanted if label}
        for rollout, verdict in zip(rollouts, verify(run, part, judge, rollouts), strict=True):
            judged[rollout.checkpoint.label].append((rollout, verdict))
        unsafe = {each.checkpoint for each in of_answers(run, data, signals).flags} if unsafe is None else unsafe
        contest = promotion.Contest(data.chosen, [each for own in judged.values() for each in own])
        field = [each for each in contenders if each in contest and each not in unsafe]
        wanted = {*promotion.undecided(field, night.champion, contest, run.config.nightly.margin)}
        counts |= {label: next(each for each in looks if each > counts[label]) for label in wanted if label}
    return replace(data, stopped={label: count for label, count in counts.items() if count < looks[-1]})
