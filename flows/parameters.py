"""What the flows' forms ask for, and what their runs are called. Parameters are flat, as the Prefect UI needs."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from prefect.runtime import flow_run
from pydantic import Field

from worldeval import choices

ConfigFile = Annotated[Path, Field(description="The project's worldeval.yaml, on the worker's machine.")]
Checkpoints = Annotated[
    Sequence[str], Field(description="Names such as 020000 or act/020000, or patterns such as act/*. Empty: all.")
]
Tasks = Annotated[Sequence[str], Field(description="The tasks to rank on. Empty: all.")]
Rollouts = Annotated[int, Field(ge=0, description="The most rollouts of each task. 0: one for every scene.")]
Preset = Annotated[choices.Preset | None, Field(description="The model and its settings. None: the config's.")]
Adapter = Annotated[
    str,
    Field(
        description="An alias or a version in MLflow's registry. Empty: the config's, or else a fine-tune if needed."
    ),
]
Signal = Annotated[choices.Signal | None, Field(description="What drives the videos. None: the config's.")]
Mode = Annotated[
    choices.Mode | None, Field(description="Whether policies see the generated frames. None: the config's.")
]
Until = Annotated[choices.Stage, Field(description="The last stage to run.")]
Pin = Annotated[bool, Field(description="Have nights use this adapter. All checkpoints are then drawn again.")]


def called(verb: str) -> Callable[[], str]:
    def name() -> str:
        given = flow_run.get_parameters()
        what = ", ".join(given.get("checkpoints") or [Path(given["config"]).absolute().parent.name])
        return f"{verb} {what[:60].replace('/', ' ')} {datetime.now(UTC):%Y-%m-%d %H:%M}"

    return name
