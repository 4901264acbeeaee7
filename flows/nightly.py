"""Deciding on new checkpoints, with the pinned adapter. The slow imports wait until there is work."""

from pathlib import Path

from prefect import flow

from worldeval.flows import parameters as ask
from worldeval.tasks.announce import notify, notify_failure
from worldeval.tasks.night import look
from worldeval.tasks.run import open_run


@flow(flow_run_name=ask.called("nightly"), on_failure=[notify_failure], on_crashed=[notify_failure])
def nightly(config: ask.ConfigFile) -> Path | None:
    """Evaluate the new checkpoints, and promote one if it beats the champion. It never fine-tunes."""
    with open_run(config) as run:
        night = look(run)
        if night.is_like_the_last and not night.ledger.retries:
            return None
        from worldeval.flows.evaluate import assess
        from worldeval.tasks.decide import decide, remember
        from worldeval.tasks.publish import publish

        findings = assess(run, night=night)
        assert findings
        promotion = decide(run, night, findings)
        published = publish(run, findings, promotion)
        remember(run, night, findings, promotion, published.folder)
        notify(published)
        return published.folder
