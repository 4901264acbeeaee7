"""Decide: what becomes of each candidate, and remembering it."""

from pathlib import Path

from worldeval.ledger import Champion
from worldeval.stats import promotion
from worldeval.stats.promotion import Contest, Promotion
from worldeval.tasks.night import Night, stamps
from worldeval.tasks.publish import Findings
from worldeval.tasks.run import Run
from worldeval.tasks.stage import stage

RETRIES = 2  # nights on which an incomplete run is tried again, though nothing is new


@stage
def decide(run: Run, night: Night, findings: Findings) -> Promotion:
    found, refused = findings.evaluation, {each.name: each.reason for each in findings.refused}
    contest = Contest(findings.data.chosen, ((each.rollout, each.verdict) for each in found.trials))
    contenders, margin = night.contenders(findings.data.selected, findings.basis), run.config.nightly.margin
    made = promotion.decide(contenders, night.champion, contest, found.trust, found.flags, refused, margin)
    asked = {each.label: each for each in night.candidates.values()}
    own = [each for each in made.decisions if each.checkpoint in asked]
    champion = made.champion if made.champion in asked else night.champion
    if champion and champion != night.champion and not night.is_gate:  # before it is announced, since copying may fail
        night.ledger.champion = Champion.crown(run.config, asked[champion], run.store)
    return Promotion(night.champion, champion, own, night.is_gate)


@stage
def remember(run: Run, night: Night, findings: Findings, made: Promotion, results: Path) -> None:
    """A decision is not settled while a judge's or a policy's passing fault may be behind it."""
    ledger, found = night.ledger, findings.evaluation
    unsafe = {each.checkpoint for each in found.flags if each.cause == "policy"}
    wanting = {each.label for each in found.scores if each.unscored > each.decayed}
    wanting |= {each.name for each in findings.refused} - unsafe
    unsure = {each.checkpoint for each in made.decisions if each.decision == "inconclusive"}
    trusted = found.trust.verdict == "trusted"
    open_ = {each for each in unsure if not trusted or wanting & {each, night.champion}}
    lost = any(each.verdict.outcome == "unscored" and not each.verdict.decayed for each in found.checks.probes)
    incomplete = open_ and (wanting or lost) and run.config.judge.name != "none"
    ledger.retries = (ledger.retries - 1 if night.is_like_the_last else RETRIES) if incomplete else 0
    decided = {name for name, each in night.candidates.items() if each.label not in open_}
    ledger.settled, ledger.basis = night.settled(findings.basis) | decided, findings.basis
    ledger.stopped = findings.data.stopped
    ledger.inputs, ledger.seen = night.inputs, set(night.candidates)
    ledger.folders = [each.folder for each in findings.data.versions]
    ledger.stamps = stamps(ledger.folders)
    ledger.results = results.name
    ledger.write(run.config)
