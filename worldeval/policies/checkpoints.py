"""Finding the checkpoints of a training run."""

import re
import uuid
import zipfile
from collections.abc import Iterable
from pathlib import Path

from safetensors import SafetensorError, safe_open

from worldeval.config import PolicyConfig
from worldeval.errors import CheckpointError, WorldEvalError
from worldeval.names import fits, natural, plain, steps
from worldeval.records import Checkpoint, Skipped
from worldeval.store import Store, key

WEIGHTS = (".pt", ".pth", ".ckpt", ".safetensors", ".bin")
TEMPORARY = re.compile(r"\.(te?mp|partial|part|incomplete)$|(^|[._-])tmp[._-]")
ALIASES = ("last", "latest")


def _ordered(named: dict[str, Path]) -> dict[str, Path]:
    return dict(sorted(named.items(), key=lambda each: (each[0] in ALIASES, natural(each[0]))))


def paths(root: Path, loader: str = "") -> dict[str, Path]:
    """By name, in step order: the folders in `root`, or else its weight files, or else `root` itself."""
    root = root / "checkpoints" if (root / "checkpoints").is_dir() else root
    folders, files = list(root.glob("[!.]*/")), [each for each in root.glob("[!.]*") if each.suffix in WEIGHTS]
    weighty = [folder for folder in folders if any(file.suffix in WEIGHTS for file in _files(folder))]
    if weighty or files:  # a numbered folder with no weights yet is being written, and any other holds logs
        folders = [folder for folder in folders if folder in weighty or (weighty and re.search(r"\d", folder.name))]
    whole = root.is_file() or (root / "pretrained_model").is_dir() or (loader == "latents" and any(root.glob("*.hdf5")))
    if whole or (not folders and (root / "config.json").exists()):
        folders = [root]
    found = folders or files
    originals = {each.resolve() for each in found if not each.is_symlink()}
    named = {each.stem if each.is_file() else each.name: each for each in found}
    return {
        name: path / "pretrained_model" if (path / "pretrained_model").is_dir() else path
        for name, path in _ordered(named).items()
        if not (path.is_symlink() and path.resolve() in originals)
    }


def _files(path: Path) -> list[Path]:
    return [each for each in (path, *path.rglob("*")) if each.is_file()]


def stamp(path: Path) -> str:
    return key(sorted((str(each), each.stat().st_size, each.stat().st_mtime_ns) for each in _files(path)))


def require_unchanged(checkpoint: Checkpoint) -> None:
    """After reading it, or the new one's answers would be stored as the old one's."""
    if checkpoint.stamp and checkpoint.stamp != stamp(checkpoint.path):
        raise CheckpointError("its files changed during the run")


def _is_cut_short(file: Path) -> bool:
    if file.suffix == ".safetensors":
        try:
            safe_open(file, "numpy")
        except SafetensorError:
            return True
    with file.open("rb") as stream:
        return file.suffix in WEIGHTS and stream.read(2) in (b"", b"PK") and not zipfile.is_zipfile(file)


def _unfinished(name: str, path: Path, before: Path | None) -> str | None:
    """What shows that a checkpoint is still being written. `before` is the run's previous one."""
    files = _files(path)
    if not files or any(TEMPORARY.search(each) for each in (name, *(file.name for file in files))):
        return "it is empty or has temporary files"
    if short := next(filter(_is_cut_short, files), None):
        return f"{short.name} is cut short"
    if before and before.is_dir():
        expected = {file.relative_to(before) for file in _files(before) if file.suffix in (*WEIGHTS, ".json")}
        if lacking := sorted(file for file in expected if not (path / file).exists()):
            return f"it lacks {lacking[0]}"
    return None


def finished(policy: PolicyConfig) -> tuple[dict[str, Path], list[Skipped]]:
    """A training run's checkpoints by name, and those that are still being written."""
    if not policy.checkpoints:
        return {"served": Path()}, []
    if gone := [each for each in policy.kept.values() if not each.exists()]:
        raise WorldEvalError(f"{gone[0]} does not exist. Bring it back, or take it out of {policy.name}'s `kept`.")
    found = paths(policy.checkpoints, policy.loader)
    newest = [name for name in found if name not in ALIASES][-1:]
    ready: dict[str, Path] = {}
    waiting = []
    for name, path in found.items():
        if sign := _unfinished(name, path, next(reversed(ready.values()), None) if name in newest else None):
            waiting.append(Skipped(f"{policy.name}/{name}", f"{sign}, so it is left for a later run"))
        else:
            ready[name] = path
    if not (found or policy.kept):
        raise WorldEvalError(
            f"{policy.checkpoints} has no checkpoint of {policy.name}. "
            "Point `checkpoints` at a folder that has a folder or a weights file for each."
        )
    return _ordered(ready | policy.kept), waiting


def none_finished(waiting: list[Skipped]) -> WorldEvalError:
    return WorldEvalError(f"No checkpoint is finished. {waiting[0].name}: {waiting[0].reason}.")


def sweep(policies: Iterable[PolicyConfig], store: Store) -> tuple[list[Checkpoint], list[Skipped]]:
    """The checkpoints to evaluate, and those that are still being written."""
    found: list[Checkpoint] = []
    waiting = []
    for policy in policies:
        ready, unfinished = finished(policy)
        waiting += unfinished
        for (name, path), step in zip(ready.items(), steps(list(ready)), strict=True):
            # Nothing says which weights a server holds today, so its answers are never reused.
            before, digest = (stamp(path), store.digest(path)) if policy.checkpoints else ("", uuid.uuid4().hex)
            if name not in ALIASES or all(each.digest != digest for each in found):  # `last` may be a copy
                found.append(Checkpoint(policy.name, name, path, digest, step, before))
    if not found:
        raise none_finished(waiting)
    return found, waiting


def select(checkpoints: list[Checkpoint], patterns: Iterable[str], setting: str) -> list[Checkpoint]:
    """All of them, where there is no pattern."""
    chosen = set()
    for pattern in patterns:
        if not (own := [each for each in checkpoints if fits(each.label, pattern)]):
            choices = ", ".join(each.label for each in checkpoints)
            raise WorldEvalError(f"{setting} names {pattern}, and the finished checkpoints are: {choices}.")
        chosen.update(own)
    return [each for each in checkpoints if each in chosen or not chosen]


def reference(policy: PolicyConfig, checkpoints: list[Checkpoint]) -> Checkpoint:
    """The checkpoint that its `reference` names."""
    own = {plain(each.name): each for each in checkpoints if each.policy == policy.name}
    if not (found := own.get(plain(policy.reference or ""))):
        choices = ", ".join(each.name for each in own.values())
        raise WorldEvalError(
            f"{policy.name} has no usable checkpoint {policy.reference}. Set `reference` to: {choices}."
        )
    return found
