"""`worldeval store`: the size of the store, and deleting what no kept result needs."""

import shutil
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from worldeval.errors import WorldEvalError
from worldeval.store import MANIFEST
from worldeval.tasks.run import open_run

TRAINED = "adapters", "lessons", "calibrations", "classifiers"  # small beside what they cost, and never pruned


def _bytes(entry: Path) -> int:
    return sum(each.stat().st_size for each in (entry, *entry.rglob("*")) if each.is_file())


def survey(config: Path, prune: bool, keep: int | None) -> dict[str, Any]:
    """`keep` is how many of the newest results stay. Work since the newest stays too, for a run to finish."""
    with open_run(config) as run:
        store, summaries = run.store.root, run.config.root.glob("results/[!.]*/summary.json")
        results = sorted((each.parent for each in summaries if not each.parent.is_symlink()), reverse=True)
        kept, dropped = results[:keep], results[keep or len(results) :]
        needed: set[str] = set()
        for folder in kept:
            if not (folder / MANIFEST).exists():
                raise WorldEvalError(f"{folder} has no {MANIFEST} to say what it needs. Move it away, or give --keep.")
            needed.update((folder / MANIFEST).read_text().split())
        newest = (kept[0] / MANIFEST).stat().st_mtime if kept else 0
        kinds: dict[str, Counter[str]] = defaultdict(Counter)
        unneeded = []
        for entry in store.glob("*/*/*"):
            name, size = entry.relative_to(store), _bytes(entry)
            stays = name.parts[0] in TRAINED or name.as_posix() in needed or entry.stat().st_mtime > newest
            goes = not stays or entry.name.startswith(".")  # what a killed run was writing
            kinds[name.parts[0]].update(entries=1, bytes=size, unneeded_bytes=size * goes)
            unneeded += [entry] * goes
        for each in (*dropped, *unneeded) if prune else ():
            shutil.rmtree(each) if each.is_dir() else each.unlink()
    return {"kinds": dict(sorted(kinds.items())), "unneeded_results": [each.name for each in dropped], "pruned": prune}


def table(found: dict[str, Any]) -> list[list[str]]:
    kinds = found["kinds"] | {"all": sum(found["kinds"].values(), Counter[str]())}
    rows = (
        [kind, f"{each['entries']:,}", decimal(each["bytes"]), decimal(each["unneeded_bytes"])]
        for kind, each in kinds.items()
    )
    return [["Kind", "Entries", "Size", "Not needed"], *rows]
