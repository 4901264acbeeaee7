"""Calibrate: once for each adapter, find the cheapest sampler whose verdicts agree with the full one's."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from worldeval.config import GenerateConfig
from worldeval.datasets.holdout import LEAST_CHECKS
from worldeval.errors import WorldEvalError
from worldeval.judges import Judge
from worldeval.progress import say
from worldeval.stats import calibration, trust
from worldeval.stats.checks import Checks, Probe
from worldeval.stats.thresholds import MOST_UNSCORED
from worldeval.store import key, read_json, write_json
from worldeval.tasks import check, controls
from worldeval.tasks.adapter import Adapter
from worldeval.tasks.ingest import Data
from worldeval.tasks.run import Run
from worldeval.tasks.signals import Signals
from worldeval.tasks.stage import stage
from worldeval.tasks.studio import Studio
from worldeval.tracking import registry

VERSION = 1
Proof = dict[str, Any]  # the setting that was `chosen`, the `full` one, and the figures of all that were `tried`


def _setting(settings: GenerateConfig) -> dict[str, Any]:
    return {"steps": settings.steps, "guidance": settings.guidance, "lora": bool(settings.lora), "fp8": settings.fp8}


def _answered(probes: list[Probe]) -> list[Probe]:
    """Falling back on the full sampler for a judge's outage would cost hours, and give no ranking either."""
    lost = [each.verdict for each in probes if each.verdict.outcome == "unscored" and not each.verdict.decayed]
    if len(lost) > MOST_UNSCORED * len(probes):
        raise WorldEvalError(f"The judge gave no verdict on {len(lost)} of {len(probes)} clips. {lost[0].reason}")
    return probes


def _search(run: Run, data: Data, signals: Signals, studio: Studio, judge: Judge) -> Proof | None:
    """Nothing is proven unless the judge and the full sampler pass the self-checks on the same clips."""
    asked, plan = run.config.generate, controls.plan(run, data, signals)
    scripts = controls.sample(plan.scripts)
    judged = _answered(check.of_judge(run, data, judge))

    def drawn(settings: GenerateConfig) -> list[Probe]:
        studio.use(settings)
        return _answered(check.of_world_model(run, data, studio, judge, scripts, f", steps {settings.steps}"))

    def passes(probes: list[Probe]) -> bool:
        return not any(trust.of_checks(Checks(judged + probes, plan.projections, data.scenes)))

    replayed = Counter(each.scene.success for each in scripts["replay"])
    if min(replayed[True], replayed[False]) < LEAST_CHECKS or not passes([]):
        return None
    slow = drawn(full := calibration.full(asked))
    # Guidance on the text can spoil a model that was tuned without it. Then the sampler to agree with has none.
    if full.guidance > 1 and calibration.wrong(slow) > calibration.MOST_DIFFERENT:
        plain = drawn(unguided := full.model_copy(update={"guidance": 1.0}))
        if calibration.wrong(plain) < calibration.wrong(slow) - calibration.MOST_WORSE:
            slow, full = plain, unguided
    if not passes(slow):
        return None
    proof: Proof = {"chosen": _setting(full), "full": _setting(full), "clips": len(slow), "tried": []}
    for rung in calibration.ladder(asked):
        proof["tried"].append(_setting(rung) | (found := calibration.compare(fast := drawn(rung), slow)))
        if calibration.agrees(found) and passes(fast):
            return proof | {"chosen": _setting(rung)}
    return proof


@stage
def calibrate(
    run: Run, data: Data, signals: Signals, adapter: Adapter, studio: Studio, judge: Callable[[], Judge]
) -> Proof | None:
    """From here on, the run's config and its studio have the sampler that was chosen."""
    config, asked = run.config, run.config.generate
    if not (asked.calibrate and calibration.ladder(asked)):
        return None
    name = key(VERSION, studio.model, config.signal, data.mode)
    path, proof = run.store.path("calibrations", name, ".json"), None
    with run.store.charging("check"):
        if not run.store.needs("check", path):
            proof = read_json(path)
        elif not (proof := registry.calibration(config, adapter.version, name)) and config.judge.name != "none":
            proof = _search(run, data, signals, studio, judge())
    settings = calibration.full(asked)
    if proof:
        write_json(path, proof)
        registry.calibrate(config, adapter.version, name, proof)
        settings = settings.model_copy(
            update=proof["chosen"] | {"lora": asked.lora if proof["chosen"]["lora"] else None}
        )
        say(f"Calibrated on {proof['clips']} held-out clips: steps {settings.steps}, guidance {settings.guidance:g}.")
    else:
        say("The full sampler is used: a cheaper one can be proven only where the self-checks pass.")
    run.config = config.model_copy(update={"generate": settings})
    studio.use(settings)
    return proof
