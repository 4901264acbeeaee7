"""Building the demo's project. No other task may import the testbed."""

from pathlib import Path

from worldeval.datasets import versioning
from worldeval.tasks.stage import stage
from worldeval.testbed import project
from worldeval.testbed.bussing import project as bussing


@stage
def build_testbed(workdir: Path, seed: int, closed_loop: bool) -> Path:
    """The project's config."""
    config = (bussing if closed_loop else project).build(workdir, seed)
    versioning.start_repository(workdir)  # its own, so that a repository around it is left alone
    versioning.track(workdir / "data", workdir)
    return config
