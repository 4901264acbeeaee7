"""report.html, which opens from disk with no network."""

import base64
from collections import defaultdict
from pathlib import Path
from typing import Any

import jinja2

from worldeval.report import figure, words
from worldeval.report.files import video_path
from worldeval.report.plot import real_versus_predicted
from worldeval.stats.evaluation import Trial

SCENES_SHOWN = 2  # of each task; browsers limit the players on a page


def write(path: Path, summary: dict[str, Any], trials: list[Trial]) -> None:
    order = [(each["policy"], each["checkpoint"]) for each in summary["ranking"]]
    tasks: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for trial in sorted(
        trials, key=lambda each: order.index((each.rollout.checkpoint.policy, each.rollout.checkpoint.name))
    ):
        tasks[trial.rollout.scene.task][trial.rollout.scene.name].append(trial)
    shown = [own for scenes in tasks.values() for own in list(scenes.values())[:SCENES_SHOWN]]
    plot = real_versus_predicted(summary["scores"])
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("worldeval.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(figure=figure, video_path=video_path)
    parts = words.headline, words.ranking, words.checks, words.flags, words.own_agreement, words.proxies
    said = {each.__name__: each(summary) for each in parts}
    page = templates.get_template("report.html").render(
        summary, said=said, shown=shown, plot=plot and base64.b64encode(plot).decode()
    )
    path.write_text(page, encoding="utf-8")
