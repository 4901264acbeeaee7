"""Results on standard output."""

import json
import sys
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from worldeval.report import figure, words


def show(rows: words.Table) -> None:
    table = Table(*rows[0], box=None, pad_edge=False)
    for column in table.columns:
        column.overflow, column.no_wrap = "fold", column.header == "Checkpoint"
    for row in rows[1:]:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(table)


def show_results(folder: Path) -> None:
    summary = json.loads((folder / "summary.json").read_bytes())
    print(f"\nBy {summary['signal']}, in {summary['mode'].replace('_', ' ')}. {words.headline(summary)}")
    for sentence in (*summary["trust"]["reasons"], *words.margin(summary)):
        print(f"  {sentence}")
    tables = [words.decisions(summary), words.ranking(summary), words.flags(summary), words.checks(summary)]
    for rows in tables + [words.own_agreement(summary), words.proxies(summary)] * bool(summary["agreement_by_task"]):
        if rows[1:]:
            print()
            show(rows)
    for each in summary["not_ranked"]:
        print(f"Not ranked: {each['checkpoint']}: {each['reason']}")
    print(f"\nReport: {folder / 'report.html'}")


def show_verdicts(judged: dict[str, Any]) -> None:
    rows = ([each["video"], each["verdict"], figure(each["credit"]), each["reason"]] for each in judged["verdicts"])
    show([["Video", "Verdict", "Credit", "Reason"], *rows])
    if judged["compared"]:
        figures = f"accuracy {figure(judged['accuracy'], 3)}, kappa {figure(judged['kappa'], 3, 'undefined')}"
        print(f"\nOn {judged['compared']} labelled clips: {figures}. Unscored: {judged['unscored']}.")
