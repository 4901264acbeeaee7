"""`worldeval store`: the size of the store, and deleting what no kept result needs."""

import shutil
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from worldeval.errors import WorldEvalError
from worldeval.ledger import Ledger
from worldeval.store import MANIFEST, read_versioned
from worldeval.tasks.run import open_run

TRAINED = "adapters", "lessons", "calibrations", "classifiers"  # small beside what they cost, and never pruned


def _bytes(entry: Path) -> int:
    return sum(each.stat().st_size for each in (entry, *entry.rglob("*")) if each.is_file())


def survey(config: Path, prune: bool, keep: int | None) -> dict[str, Any]:
    """`keep` is how many of the newest results stay. So do the last night's, and work since the newest."""
    with open_run(config) as run:
        store, ledger = run.store.root, Ledger.read(run.config)
        folders = [each.parent for each in run.config.root.glob("results/[!.]*/summary.json")]
        # By the name that a run was given, which starts with its time. Its folder may have been renamed.
        names = {
            each: read_versioned(each / "summary.json").get("run", "") for each in folders if not each.is_symlink()
        }
        results = sorted(names, key=names.__getitem__, reverse=True)
        dropped = [each for each in results[keep or len(results) :] if names[each] != (ledger.results or None)]
        kept = [each for each in results if each not in dropped]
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
        for entry in run.config.state.glob("champion/*"):
            goes = not ledger.champion or entry.name != ledger.champion.digest
            kinds["champions"].update(entries=1, bytes=_bytes(entry), unneeded_bytes=_bytes(entry) * goes)
            unneeded += [entry] * goes
        # What killed runs were writing outside the store.
        unneeded += [*run.config.root.glob(f"results/.{'[0-9a-f]' * 32}"), *run.config.state.glob("tmp*")]
        for each in (*dropped, *unneeded) if prune else ():
            shutil.rmtree(each) if each.is_dir() and not each.is_symlink() else each.unlink()
    return {"kinds": dict(sorted(kinds.items())), "unneeded_results": [each.name for each in dropped], "pruned": prune}


def table(found: dict[str, Any]) -> list[list[str]]:
    kinds = found["kinds"] | {"all": sum(found["kinds"].values(), Counter[str]())}
    rows = (
        [kind, f"{each['entries']:,}", decimal(each["bytes"]), decimal(each["unneeded_bytes"])]
        for kind, each in kinds.items()
    )
    return [["Kind", "Entries", "Size", "Not needed"], *rows]
