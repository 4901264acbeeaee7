"""Reading result tables. docs/results.md gives the columns."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from worldeval import sheets
from worldeval.errors import WorldEvalError
from worldeval.names import matched
from worldeval.stats.agreement import Comparison, compare

COLUMNS = "task, policy, and success_rate, or successes and trials, or success"


class Entry(NamedTuple):
    """The names of a result, in the form in which they are matched."""

    task: str
    policy: str
    checkpoint: str

    @classmethod
    def of(cls, task: str, policy: str, checkpoint: str) -> Entry:
        return cls(matched(task), matched(policy), matched(checkpoint))

    def __str__(self) -> str:
        return " / ".join(filter(None, self))


@dataclass
class Result:
    task: str = ""  # as the table spells it
    successes: float = 0
    trials: float = 0
    counted: float | None = None  # the trials, unless the table gives only a rate
    scenes: dict[str, list[float]] = field(default_factory=dict)  # the share of successes in each row that names it

    @property
    def rate(self) -> float:
        return self.successes / self.trials

    def share(self, scene: str) -> float | None:
        return fmean(self.scenes[scene]) if scene in self.scenes else None

    def outcome(self, scene: str) -> int | None:
        """Known where the table names the scene and its trials there agree."""
        share = self.share(scene)
        return int(share) if share in (0, 1) else None


def _count(text: str, column: str) -> float:
    # Half successes occur. 1,000 could be one or a thousand.
    if not re.fullmatch(r"\d+([.,]\d{1,2})?|\d\.\d+[eE]\+?\d\d?", text):
        raise ValueError(f"{column} is {text!r}; write a plain number")
    return float(text.replace(",", "."))


def _counts(row: dict[str, str]) -> tuple[float, float | None]:
    """Successes and trials, or a rate and None."""
    if {"successes", "trials"} <= row.keys():
        successes, trials = (_count(row[column], column) for column in ("successes", "trials"))
        if not trials or successes > trials:
            raise ValueError(f"there cannot be {successes:g} successes in {trials:g} trials")
        return successes, trials
    if "success_rate" in row:
        return sheets.share(row["success_rate"], "success_rate"), None
    if "success" not in row:
        raise ValueError(f"the columns must be {COLUMNS}")
    return sheets.outcome(row["success"]), 1


def _add(results: dict[Entry, Result], row: dict[str, str]) -> None:
    entry = Entry.of(row["task"], row["policy"], row.get("checkpoint", ""))
    successes, trials = _counts(row)
    if trials is None and entry in results:
        raise ValueError(f"{entry} has a second rate; keep one, or give successes and trials")
    result = results[entry]
    result.task = result.task or row["task"]
    result.successes += successes
    result.trials += trials or 1
    result.counted = trials and result.trials
    result.scenes.setdefault(row.get("scene", ""), []).append(successes / (trials or 1))


def read(path: Path) -> dict[Entry, Result]:
    results: dict[Entry, Result] = defaultdict(Result)
    sheets.read(path, ("task", "policy"), lambda row: _add(results, row))
    return dict(results)


def match(results: dict[Entry, Result], wanted: list[Entry], source: Path) -> tuple[dict[Entry, Result], list[Entry]]:
    """The results of the wanted entries, and the table's other entries.

    A row with no checkpoint is its policy's only checkpoint. Where the policy has several, it is none of them.
    """
    siblings = defaultdict(list)
    for entry in wanted:
        siblings[entry._replace(checkpoint="")].append(entry)
    named = {entry: siblings[entry][0] if len(siblings.get(entry, ())) == 1 else entry for entry in results}
    known = set(wanted)
    found = {named[entry]: result for entry, result in results.items() if named[entry] in known}
    if not found:
        raise WorldEvalError(
            f"No row of {source} matches. It has '{next(iter(results))}', and needs names like '{wanted[0]}' "
            "in the columns task, policy and checkpoint."
        )
    return found, [entry for entry in results if named[entry] not in known]


def correlate(real: Path, proxy: Path) -> tuple[Comparison, list[Entry]]:
    """The agreement of two tables, and the entries that only one of them has."""
    predicted = read(proxy)
    found, unmatched = match(read(real), list(predicted), real)
    names = {entry.task: result.task for entry, result in found.items()}
    rows = ((names[entry.task], result.rate, predicted[entry].rate) for entry, result in found.items())
    return compare(rows), unmatched + [entry for entry in predicted if entry not in found]
