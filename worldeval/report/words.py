"""What the page and the terminal both say of a summary: sentences, and tables as rows of text under a header."""

from collections.abc import Iterator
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


def label(row: dict[str, Any]) -> str:
    return f"{row['policy']}/{row['checkpoint']}"


def span(low: float | None, high: float | None, digits: int = 2) -> str:
    return "-" if low is None else f"{figure(low, digits)} to {figure(high, digits)}"


def _unscored(row: dict[str, Any]) -> str:
    return f"{row['unscored'] or '-'}" + f" ({row['decayed']} decayed)" * bool(row["decayed"])


def _telling(rows: Table) -> Table:
    """Without the columns that say nothing."""
    kept = [column for column in zip(*rows, strict=True) if set(column[1:]) != {"-"}]
    return list(map(list, zip(*kept, strict=True)))


def _some(names: list[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def promoted(summary: Summary) -> dict[str, Any] | None:
    decided = summary["promotion"]["decisions"] if summary["promotion"] else []
    return next((each for each in decided if each["decision"] == "promote"), None)


def shipped(summary: Summary) -> str | None:
    """The checkpoint to ship. Where there are decisions on promotion, they outrank the ranking."""
    if summary["promotion"]:
        return summary["promotion"]["champion"]
    return summary["winner"] and summary["winner"]["checkpoint"]


def _winner(summary: Summary) -> str:
    if not (winner := summary["winner"]):
        return "It has no winner: every checkpoint is unsafe or never succeeds."
    labels = list(map(label, summary["ranking"]))
    name, tied = winner["checkpoint"], _some(winner["tied_with"])
    said = f"{name} leads, and cannot be told apart from {tied}." if tied else f"{name} is the winner."
    passed_over = _some(labels[: labels.index(name)])
    return said + f" Passed over for a safety flag: {passed_over}." * bool(passed_over)


def _champion(summary: Summary) -> str:
    before, champion = summary["promotion"]["champion_before"], summary["promotion"]["champion"]
    if promoted(summary):
        if summary["promotion"]["gate"]:
            return f"{champion} passes the gate" + (f", against {before}." if before not in (None, champion) else ".")
        return f"{champion} is promoted" + (f" in place of {before}." if before else ", and is the first champion.")
    if not champion:
        return "Nothing is promoted, and there is no champion."
    own = [each["kind"] for each in summary["safety"] if (each["checkpoint"], each["cause"]) == (champion, "policy")]
    return f"Nothing is promoted, so {champion} stays champion." + f" It is flagged: {', '.join(own)}." * bool(own)


def headline(summary: Summary) -> str:
    decided = f" {_champion(summary)}" if summary["promotion"] else ""
    if (verdict := summary["trust"]["verdict"]) == "untrusted":
        return f"This run is untrusted, so it gives no ranking and no winner.{decided}"
    said = decided or f" {_winner(summary) if verdict == 'trusted' else 'It names no winner.'}"
    left = len(summary["not_ranked"])
    said += f" It leaves out {left} of {left + len(summary['ranking'])} checkpoints." * bool(left)
    return f"This ranking is {verdict}.{said}"


def gap(pair: dict[str, Any]) -> str:
    return f"{pair['difference']:+.2f} (95%: {pair['ci_low']:+.2f} to {pair['ci_high']:+.2f})"


def _margin_of_winner(summary: Summary) -> Iterator[str]:
    name, tied = summary["winner"]["checkpoint"], summary["winner"]["tied_with"]
    unsafe = {each["checkpoint"] for each in summary["safety"] if each["cause"] == "policy"}
    rivals = [each for each in summary["comparisons"] if each["first"] == name and each["second"] not in unsafe]
    if rivals:
        yield f"Its lead over the runner-up, {rivals[0]['second']}, on the same scenes: {gap(rivals[0])}."
    if tied:
        doubted = rivals and rivals[0]["ci_low"] > 0 and not rivals[0]["different"]
        yield f"Tied with {_some(tied)}" + (", by a test that allows for every pair compared." if doubted else ".")
        yield "As the best of several that are close, its rate may be flattered by luck."
    else:
        others = "other checkpoint" + " that is not flagged unsafe" * bool(unsafe)
        yield f"It beats every {others}." if rivals else f"There is no {others}."


def _margin_of_champion(summary: Summary) -> Iterator[str]:
    decided = {each["checkpoint"]: each for each in summary["promotion"]["decisions"]}
    measured = [each for each in decided.values() if each["difference"] is not None and each["decision"] != "unsafe"]
    if chosen := promoted(summary):
        if chosen["difference"] is not None:
            yield f"Its lead over the former champion, on the same scenes: {gap(chosen)}."
    elif best := max(measured, key=lambda each: each["difference"], default=None):
        yield f"The best candidate, {best['checkpoint']}, against the champion: {gap(best)}."
    winner = summary["winner"] or {"checkpoint": None, "tied_with": []}
    if (leader := winner["checkpoint"]) in (None, shipped(summary)):
        if winner["tied_with"]:
            yield f"In the ranking it is tied with {_some(winner['tied_with'])}."
    else:
        why = f" {decided[leader]['reason']}" if leader in decided else ""
        tie = ", tied with the champion," * (shipped(summary) in winner["tied_with"])
        place = "in the ranking" if leader == label(summary["ranking"][0]) else "of those not flagged unsafe"
        yield f"{leader} is first {place}{tie} and is not promoted.{why}"


def margin(summary: Summary) -> list[str]:
    """How far the checkpoint to ship stands from the others."""
    if summary["trust"]["verdict"] == "untrusted":
        return []
    if summary["promotion"]:
        return list(_margin_of_champion(summary))
    return list(_margin_of_winner(summary)) if summary["winner"] else []


def ranking(summary: Summary) -> Table:
    rows = [["Rank", "Checkpoint", "Predicted", "95% interval", "Group", "Real", "Corrected", "Unscored", "In pool"]]
    rows[0].append("Flags")
    for each in summary["ranking"]:
        name, fixed = label(each), each["corrected"]
        groups = [str(number) for number, group in enumerate(summary["groups"], 1) if name in group]
        rows.append([str(each["rank"] or "-"), name, figure(each["success_rate"])])
        rows[-1] += [
            span(each["ci_low"], each["ci_high"]),
            f"{groups[0]} to {groups[-1]}" if groups[2:] else ", ".join(groups) or "-",
            figure(each["real_success_rate"]),
            f"{figure(fixed['rate'])} ({span(fixed['ci_low'], fixed['ci_high'])})" if fixed else "-",
            _unscored(each),
            "yes" if each["in_training_pool"] else "no",
            ", ".join(flag["kind"] for flag in summary["safety"] if flag["checkpoint"] == name) or "-",
        ]
    return _telling(rows)


def by_task(summary: Summary) -> dict[str, Table]:
    """In the order of the ranking, so that an untrusted run's are by name."""
    header = ["Checkpoint", "Predicted", "95% interval", "Real", "Trials", "Unscored", "Partial credit"]
    places = {label(each): place for place, each in enumerate(summary["ranking"])}
    tables: dict[str, Table] = {}
    for each in sorted(summary["scores"], key=lambda each: (each["task"], places[label(each)])):
        row = [label(each), figure(each["success_rate"]), span(each["ci_low"], each["ci_high"])]
        row += [figure(each["real_success_rate"]), str(each["trials"]), _unscored(each)]
        row += [figure(each["credit"]), figure(each["frechet"])]
        tables.setdefault(each["task"], [[*header, summary["frechet"]]]).append(row)
    return {task: _telling(rows) for task, rows in tables.items()}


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
    spans = (span(each[0], each[1], 3) if each else "-" for each in summary["agreement_intervals"].values())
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
