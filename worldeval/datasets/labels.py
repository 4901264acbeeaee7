"""A side table of what a dataset does not say about its episodes."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from worldeval import sheets
from worldeval.names import matched
from worldeval.records import Episode, Skipped

COLUMNS = {"success", "credit", "checkpoint", "task", "instruction"}


def _endings(name: str) -> list[str]:
    """The ways to name `cups/episode_007`: in full, as `episode_7`, and as `7`."""
    whole = re.sub(r"\d+", lambda number: str(int(number[0])), re.sub(r"\.(hdf5|h5|parquet)$", "", matched(name)))
    parts = whole.replace("\\", "/").split("/")
    return ["/".join(parts[first:]) for first in range(len(parts))] + re.findall(r"(?<=\D)\d+$", whole)


def apply(path: Path, found: list[Episode | Skipped], dataset: str) -> list[Episode | Skipped]:
    """The table wins over the dataset's own labels. A blank cell says nothing."""
    places: dict[str, list[int]] = defaultdict(list)
    for place, each in enumerate(found):
        for ending in _endings(f"{dataset}/{each.name}"):
            places[ending].append(place)
    given: dict[int, dict[str, Any]] = {}

    def note(row: sheets.Row) -> None:
        if not COLUMNS & row.keys():
            raise ValueError(f"it needs one of the columns {', '.join(sorted(COLUMNS))}")
        fits = places.get(_endings(row["episode"])[0], [])
        if len(fits) != 1:
            raise ValueError(f"{len(fits)} episodes are called {row['episode']}; write names like {found[0].name}")
        labels: dict[str, Any] = {column: row[column] for column in COLUMNS if row.get(column)}
        if "success" in labels:
            labels["success"] = sheets.outcome(row["success"])
        if "credit" in labels:
            labels["credit"] = sheets.share(row["credit"], "credit")
        if "checkpoint" in labels and row.get("policy"):
            labels["checkpoint"] = f"{row['policy']}/{row['checkpoint']}"
        elif "/" not in labels.get("checkpoint", "/"):
            raise ValueError("a checkpoint needs its policy: add a policy column, or write it like act/000500")
        if given.setdefault(fits[0], labels) != labels:
            raise ValueError(f"{row['episode']} has different labels on an earlier line")

    sheets.read(path, ("episode",), note)
    return [
        replace(each, **given.get(place, {})) if isinstance(each, Episode) else each for place, each in enumerate(found)
    ]
