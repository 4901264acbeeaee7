"""The demo: the testbed as an ordinary project."""

from pathlib import Path

from prefect import flow

from worldeval.flows.evaluate import evaluate
from worldeval.tasks.testbed import build_testbed


@flow
def demo(workdir: Path, seed: int = 0, closed_loop: bool = False) -> list[Path | None]:
    """Evaluate the testbed's policies on the long task, or on the short ones under both signals, the default last."""
    config = build_testbed(workdir.absolute(), seed, closed_loop)
    return [evaluate(config)] if closed_loop else [evaluate(config, signal="policy2vec"), evaluate(config)]
