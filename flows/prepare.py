"""Getting data ready, ahead of training."""

from pathlib import Path

from prefect import flow

from worldeval.flows.evaluate import evaluate


@flow
def prepare(config: Path) -> None:
    """Version the data, and store its encodings and the checkpoints' signals."""
    evaluate.fn(config, until="encode")
