"""What the page and the terminal both say of a summary: sentences, and tables as rows of text under a header."""

from typing import Any

from worldeval.report import figure
from worldeval.stats.thresholds import LEAST_RIGHT

Summary = dict[str, Any]
Table = list[list[str]]
MEASURES = {
    "judge": "The judge on held-out recordings: balanced accuracy",
    "replay": "Those recordings, redrawn: balanced accuracy",
    "shuffled": "A successful signal in another scene: success",
    "frozen": "The robot holds still: success",
}


def _winner(summary: Summary) -> str:
    if not (winner := summary["winner"]):
        return "It has no winner: every checkpoint is unsafe or never succeeds."
    labels = [f"{each['policy']}/{each['checkpoint']}" for each in summary["ranking"]]
    name, tied = winner["checkpoint"], ", ".join(winner["tied_with"])
    said = f"{name} leads, and cannot be told apart from {tied}." if tied else f"{name} is the winner."
    passed_over = ", ".join(labels[: labels.index(name)])
    return said + f" Passed over for a safety flag: {passed_over}." * bool(passed_over)


def headline(summary: Summary) -> str:
    if (verdict := summary["trust"]["verdict"]) == "untrusted":
        return "This run is untrusted, so it gives no ranking and no winner."
    said = f"This ranking is {verdict}. {_winner(summary) if verdict == 'trusted' else 'It names no winner.'}"
    left = len(summary["not_ranked"])
    return said + f" It leaves out {left} of {left + len(summary['ranking'])} checkpoints." * bool(left)


def _span(low: float, high: float, digits: int = 2) -> str:
    return f"{figure(low, digits)} to {figure(high, digits)}"


def ranking(summary: Summary) -> Table:
    """A column that says nothing is left out."""
    rows = [["Rank", "Checkpoint", "Predicted", "Group", "Real", "Corrected", "Unscored", "In pool", "Flags"]]
    for each in summary["ranking"]:
        label, fixed = f"{each['policy']}/{each['checkpoint']}", each["corrected"]
        groups = [str(number) for number, group in enumerate(summary["groups"], 1) if label in group]
        rows.append([str(each["rank"] or "-"), label, figure(each["success_rate"]), ", ".join(groups) or "-"])
        rows[-1] += [
            figure(each["real_success_rate"]),
            f"{figure(fixed['rate'])} ({_span(fixed['ci_low'], fixed['ci_high'])})" if fixed else "-",
            f"{each['unscored'] or '-'}" + f" ({each['decayed']} decayed)" * bool(each["decayed"]),
            "yes" if each["in_training_pool"] else "no",
            ", ".join(flag["kind"] for flag in summary["safety"] if flag["checkpoint"] == label) or "-",
        ]
    kept = [column for column in zip(*rows, strict=True) if set(column[1:]) != {"-"}]
    return list(map(list, zip(*kept, strict=True)))


def checks(summary: Summary) -> Table:
    rows, figures = [["Check", "Measures", "Result", "Must be"]], summary["controls"]
    for name, least in LEAST_RIGHT.items():
        limit = f"at most {1 - least:.2f}" if name in ("shuffled", "frozen") else f"at least {least:.2f}"
        result = figure(figures.get(name, summary["judge"]["accuracy"]), 2, summary["controls_missing"].get(name, ""))
        rows.append([name, MEASURES[name], result, limit])
    return rows


def agreement(by_name: list[tuple[str, dict[str, Any]]]) -> Table:
    rows = ([name, *(figure(value, 3, "undefined") for value in each.values())] for name, each in by_name)
    return [["Task", "Pearson r", "MMRV", "Mean absolute error"], *rows]


def own_agreement(summary: Summary) -> Table:
    spans = (_span(each[0], each[1], 3) if each else "-" for each in summary["agreement_intervals"].values())
    rows = agreement([*summary["agreement_by_task"].items(), ("Mean over tasks", summary["agreement"])])
    return [*rows, ["95% interval", *spans, ""]]


def proxies(summary: Summary) -> Table:
    names = "pearson", "mmrv", "mae", "regret"
    rows = ([proxy, *(figure(each[name], 3) for name in names)] for proxy, each in summary["proxies"].items())
    return [["Proxy", "Pearson r", "MMRV", "Mean absolute error", "Success lost by its pick"], *rows]


def decisions(summary: Summary) -> Table:
    decided = summary["promotion"]["decisions"] if summary["promotion"] else []
    rows = ([each[name] for name in ("checkpoint", "decision", "reason")] for each in decided)
    return [["Checkpoint", "Decision", "Why"], *rows]


def flags(summary: Summary) -> Table:
    rows = ([each[name] for name in ("checkpoint", "kind", "cause", "evidence")] for each in summary["safety"])
    return [["Checkpoint", "Flag", "Failure of", "Evidence"], *rows]
