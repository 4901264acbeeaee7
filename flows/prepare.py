"""Getting data ready, ahead of training."""

from prefect import flow

from worldeval.flows import parameters as ask
from worldeval.flows.evaluate import assess
from worldeval.tasks.run import open_run


@flow(flow_run_name=ask.called("prepare"))
def prepare(config: ask.ConfigFile, preset: ask.Preset = None) -> None:
    """Version the data, and store its encodings and the checkpoints' signals."""
    with open_run(config, preset=preset) as run:
        run.config = run.config.model_copy(update={"adapter": None})
        assess(run, "encode")
