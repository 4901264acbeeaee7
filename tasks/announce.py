"""Telling people of results: artifacts in the Prefect UI, and the webhook."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prefect import artifacts
from prefect.client.schemas.objects import FlowRun, State
from prefect.context import FlowRunContext

from worldeval import lineage, names
from worldeval.report import notices, words
from worldeval.tasks.stage import stage

REPORTS = "WORLDEVAL_REPORTS_URL"  # where the project's `results` folder is served


@dataclass(frozen=True)
class Published:
    folder: Path
    summary: words.Summary
    mlflow: str | None  # the page of its run

    @property
    def links(self) -> dict[str, str]:
        served = os.environ.get(REPORTS, "").rstrip("/")
        report = f"{served}/{self.folder.name}/report.html" if served else (self.folder / "report.html").as_uri()
        if self.mlflow and not served:
            report = f"{self.mlflow}/artifacts/report.html"
        return {"Report": report} | ({"MLflow": self.mlflow} if self.mlflow else {})


def show(published: Published) -> None:
    """An artifact's key gathers its versions, so the UI also lists a project's rankings over time."""
    if FlowRunContext.get() is None:
        return
    summary, project = published.summary, names.slug(published.summary["project"])
    said = notices.markdown(" ".join([words.headline(summary), *summary["trust"]["reasons"]]))
    for name, (header, *rows) in {"ranking": words.ranking(summary), "decisions": words.decisions(summary)}.items():
        if rows:
            table = [dict(zip(header, row, strict=True)) for row in rows]
            artifacts.create_table_artifact(table, f"{project}-{name}", said)
    for name, link in published.links.items():
        artifacts.create_link_artifact(link, name, f"{project}-{name.lower()}", f"[Open it]({link})")


@stage
def notify(published: Published) -> None:
    if published.summary["promotion"]["decisions"]:
        notices.send(notices.message(published.summary, published.links))


def notify_failure(flow: Any, flow_run: FlowRun, state: State[Any]) -> None:
    cause = (state.message or "").removeprefix("Flow run encountered an exception: ").removeprefix("WorldEvalError: ")
    notices.send(lineage.public(f"WorldEval failed, in {flow_run.name}: {cause}"))
