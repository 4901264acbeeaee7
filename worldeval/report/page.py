"""report.html, which opens from disk with no network, and reads inside MLflow's sandboxed frame."""

from pathlib import Path
from typing import Any

import jinja2

from worldeval.report import figure, gallery, plot, words
from worldeval.stats.evaluation import Trial


def write(path: Path, summary: dict[str, Any], trials: list[Trial]) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("worldeval.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(figure=figure, label=words.label)
    templates.globals.update(words=words, plot=plot)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("report.html").render(
        summary, summary=summary, gallery=gallery.contents(summary, trials)
    )
    path.write_text(page, encoding="utf-8")
