"""Fine-tuning, ahead of an evaluation."""

from prefect import flow

from worldeval.flows import parameters as ask
from worldeval.flows.evaluate import assess
from worldeval.tasks.run import open_run


@flow(flow_run_name=ask.called("train"))
def train(config: ask.ConfigFile, preset: ask.Preset = None, pin: ask.Pin = True) -> None:
    """Prepare the data, fine-tune an adapter, and add it to MLflow's registry."""
    with open_run(config, preset=preset) as run:
        run.config = run.config.model_copy(update={"adapter": None})
        assess(run, "train", pin)
