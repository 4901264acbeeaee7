"""Predicted success against real success."""

import io
from typing import Any

from matplotlib.figure import Figure


def real_versus_predicted(scores: list[dict[str, Any]]) -> bytes | None:
    """A PNG with a point for each checkpoint and task, or None where no real result is known."""
    known = [each for each in scores if None not in (each["real_success_rate"], each["success_rate"])]
    if not known:
        return None
    figure = Figure((4.6, 4.6), dpi=160, layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.75", linewidth=1)
    tasks, marks = sorted({each["task"] for each in known}), []
    for task in tasks:
        columns = ("real_success_rate", "success_rate", "ci_low", "ci_high")
        real, predicted, low, high = ([each[name] for each in known if each["task"] == task] for name in columns)
        marks += axes.plot(real, predicted, "o", alpha=0.85)
        axes.vlines(real, low, high, color=marks[-1].get_color(), alpha=0.25)
    axes.set(xlabel="Real success rate", ylabel="Predicted success rate, with 95% interval", aspect="equal")
    axes.spines[["top", "right"]].set_visible(False)
    for label in axes.legend(marks[:10], [task[:40] for task in tasks[:10]], frameon=False).get_texts():
        label.set_parse_math(False)
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()
