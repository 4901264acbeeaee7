"""What evaluating one checkpoint costs, counted from shapes."""

from worldeval.config import Config
from worldeval.datasets.clips import whole
from worldeval.lab.resources import shape
from worldeval.models.flops import pass_flops, token_count
from worldeval.policies.client import Facts
from worldeval.tasks.ingest import Data

H100_FLOPS = 790e12  # in dense bf16, at its best


def describe(config: Config, data: Data, policies: list[Facts]) -> str:
    """For the policy that is asked most often."""
    cutter, horizon = data.cutter, min((each.horizon for each in policies), default=None)
    clips = queries = 0
    for scene in data.scenes:
        steps = whole(data.horizons.get(scene.task, scene.seconds) * scene.fps)
        queries += whole(steps / horizon) if horizon else 0
        chunks, rest = divmod(steps, horizon) if horizon and data.mode == "closed_loop" else (0, steps)
        clips += chunks * cutter.count((horizon or 0) / scene.fps) + bool(rest) * cutter.count(rest / scene.fps)
    tokens = token_count(cutter.frames, cutter.height, cutter.width * len(cutter.cameras))
    passes = clips * config.generate.steps * (1 + (config.generate.guidance > 1))
    flops = passes * pass_flops(shape(config.model.weights, config.root)[1].config, tokens)
    tflop, minutes = (
        f"{each:,.0f}" if each >= 10 else f"{each:.2g}" for each in (flops / 1e12, flops / H100_FLOPS / 60)
    )
    size = f"{cutter.frames} x {cutter.height} x {cutter.width * len(cutter.cameras)}"
    return f"policy queries {queries:,}; clips {clips:,} of {size}; {tflop} TFLOP, at least {minutes} H100-minutes."
