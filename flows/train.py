"""Fine-tuning, ahead of an evaluation."""

from pathlib import Path

from prefect import flow

from worldeval.flows.evaluate import evaluate


@flow
def train(config: Path) -> None:
    """Prepare the data and fine-tune the adapter."""
    evaluate.fn(config, until="train")
