"""A night's decision for a policy repository's CI. It promotes nothing itself."""

from pathlib import Path

from prefect import flow

from worldeval.flows import parameters as ask
from worldeval.flows.evaluate import assess
from worldeval.tasks.decide import decide
from worldeval.tasks.night import look
from worldeval.tasks.publish import publish
from worldeval.tasks.run import open_run


@flow(flow_run_name=ask.called("gate"))
def gate(config: ask.ConfigFile, checkpoints: ask.Checkpoints = ()) -> Path:
    """Compare checkpoints with the champion: those named, or else the newest of each policy."""
    with open_run(config) as run:
        night = look(run, list(checkpoints))
        findings = assess(run, night=night)
        assert findings
        return publish(run, findings, decide(run, night, findings)).folder
