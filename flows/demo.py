"""The demo: the testbed as an ordinary project."""

from pathlib import Path

from prefect import flow

from worldeval.flows.evaluate import evaluate
from worldeval.tasks.testbed import build_testbed


@flow
def demo(workdir: Path, seed: int = 0) -> list[Path | None]:
    """Evaluate the testbed's policies under both signals: the default last, so that `results/latest` is its."""
    config = build_testbed(workdir.absolute(), seed)
    return [evaluate(config, "policy2vec"), evaluate(config)]
