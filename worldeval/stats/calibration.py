"""Whether a cheaper sampler may stand in for the full one. docs/speed.md gives the rule."""

from itertools import product
from statistics import fmean

from worldeval.config import GenerateConfig
from worldeval.stats.checks import Probe

STEPS = 1, 2, 4, 8, 16
DISTILLED_STEPS = 8  # at the most
MOST_DIFFERENT = 0.05  # of the verdicts
MOST_WORSE = 0.02  # more wrong verdicts than the full sampler's, or more or fewer successes


def full(asked: GenerateConfig) -> GenerateConfig:
    return asked.model_copy(update={"lora": None, "fp8": False, "calibrate": False})


def ladder(asked: GenerateConfig) -> list[GenerateConfig]:
    """The settings to try, cheapest first. None has guidance."""
    counts = sorted({*(each for each in STEPS if each < asked.steps), asked.steps})
    rungs = (
        full(asked).model_copy(update={"steps": steps, "guidance": 1.0, "lora": lora, "fp8": fp8})
        for steps, fp8, lora in product(counts, dict.fromkeys([asked.fp8, False]), dict.fromkeys([None, asked.lora]))
        if not lora or steps <= DISTILLED_STEPS
    )
    return [each for each in rungs if each != full(asked)]


def wrong(probes: list[Probe]) -> float:
    return fmean(each.verdict.outcome != ("success" if each.should_succeed else "failure") for each in probes)


def compare(fast: list[Probe], slow: list[Probe]) -> dict[str, float]:
    """Shares of the same clips. A video that decayed, or got no verdict, agrees with nothing."""
    ours, theirs = ([each.verdict.outcome for each in some] for some in (fast, slow))
    return {
        "different": fmean(one != other or one == "unscored" for one, other in zip(ours, theirs, strict=True)),
        "worse": round(wrong(fast) - wrong(slow), 12),
        "bias": (ours.count("success") - theirs.count("success")) / len(slow),
    }


def agrees(found: dict[str, float]) -> bool:
    return found["different"] <= MOST_DIFFERENT and max(found["worse"], abs(found["bias"])) <= MOST_WORSE
