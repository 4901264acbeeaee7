"""Results on standard output."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from worldeval.report import figure
from worldeval.store import read_json


def _table(header: list[str], rows: Iterable[list[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False).print(table)


def show_agreement(rows: Iterable[tuple[str, dict[str, Any]]]) -> None:
    figures = ([name, *(figure(value, 3, "undefined") for value in each.values())] for name, each in rows)
    _table(["Task", "Pearson r", "MMRV", "Mean absolute error"], figures)


def show_results(folder: Path) -> None:
    summary = read_json(folder / "summary.json")
    how = f"{summary['signal']}, in {summary['mode'].replace('_', ' ')}"
    print(f"\nRanking by {how}: {summary['trust']['verdict']}.", *summary["trust"]["reasons"], sep="\n  ")
    rows = (
        [
            str(each["rank"] or "-"),
            f"{each['policy']}/{each['checkpoint']}",
            figure(each["success_rate"]),
            figure(each["real_success_rate"]),
            str(each["unscored"]) + f" ({each['decayed']} decayed)" * bool(each["decayed"]),
            "yes" if each["in_training_pool"] else "no",
        ]
        for each in summary["ranking"]
    )
    _table(["Rank", "Checkpoint", "Predicted", "Real", "Unscored", "In training pool"], rows)
    for each in summary["not_ranked"]:
        print(f"Not ranked: {each['checkpoint']}: {each['reason']}")
    if summary["agreement_by_task"]:
        print()
        show_agreement([*summary["agreement_by_task"].items(), ("Mean over tasks", summary["agreement"])])
    print(f"\nReport: {folder / 'report.html'}")


def show_verdicts(judged: dict[str, Any]) -> None:
    rows = ([each["video"], each["verdict"], figure(each["credit"]), each["reason"]] for each in judged["verdicts"])
    _table(["Video", "Verdict", "Credit", "Reason"], rows)
    if judged["compared"]:
        figures = f"accuracy {figure(judged['accuracy'], 3)}, kappa {figure(judged['kappa'], 3, 'undefined')}"
        print(f"\nOn {judged['compared']} labelled clips: {figures}. Unscored: {judged['unscored']}.")
