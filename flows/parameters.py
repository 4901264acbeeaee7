"""What the flows' forms ask for, and what their runs are called. Parameters are flat, as the Prefect UI needs."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from prefect.runtime import flow_run
from pydantic import Field

from worldeval import config

ConfigFile = Annotated[Path, Field(description="The project's worldeval.yaml, on the worker's machine.")]
Checkpoints = Annotated[
    list[str] | None, Field(description="Names such as 020000 or act/020000, or patterns such as act/*. None: all.")
]
Tasks = Annotated[list[str] | None, Field(description="The tasks to rank on. None: all.")]
Rollouts = Annotated[int | None, Field(ge=1, description="The most rollouts of each task. None: one for every scene.")]
Preset = Annotated[config.Preset | None, Field(description="The model and its settings. None: the config's.")]
Adapter = Annotated[
    str | None,
    Field(description="An alias or a version in MLflow's registry. None: the config's, or else a fine-tune if needed."),
]
Signal = Annotated[config.Signal | None, Field(description="What drives the videos. None: the config's.")]
Mode = Annotated[
    config.Mode | None, Field(description="Whether policies see the generated frames. None: the config's.")
]
Until = Annotated[config.Stage, Field(description="The last stage to run.")]
Pin = Annotated[bool, Field(description="Have nights use this adapter. All checkpoints are then drawn again.")]


def called(verb: str) -> Callable[[], str]:
    def name() -> str:
        given = flow_run.get_parameters()
        what = ", ".join(given.get("checkpoints") or [Path(given["config"]).absolute().parent.name])
        return f"{verb} {what[:60].replace('/', ' ')} {datetime.now(UTC):%Y-%m-%d %H:%M}"

    return name
