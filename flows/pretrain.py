"""Building a small world model from scratch."""

from pathlib import Path

from prefect import flow

from worldeval.config import PretrainConfig, load
from worldeval.tasks.pretrain import pretrain_pipeline


@flow
def pretrain(config: Path) -> Path:
    """Train a small Wan pipeline on video and text alone."""
    return pretrain_pipeline(load(config, PretrainConfig))
