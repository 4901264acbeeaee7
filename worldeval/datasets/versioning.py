"""Data versions, as DVC counts them. The hash is always that of the files as they are, not as they were recorded."""

import logging
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException, NotDvcRepoError, OutputNotFoundError
from dvc.fs import localfs
from dvc.repo import Repo
from dvc_data.hashfile.build import build
from dvc_data.hashfile.db import HashFileDB
from dvc_data.hashfile.state import State
from scmrepo.exceptions import SCMError

from worldeval.config import STATE
from worldeval.errors import WorldEvalError
from worldeval.progress import say
from worldeval.store import MANIFEST, atomic

logging.getLogger("dvc").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Version:
    folder: Path  # the dataset, or the folder around it that DVC tracks
    digest: str  # DVC's `<md5>.dir`
    recorded: bool  # whether a .dvc file holds this hash, so that the data can be had again
    files: dict[Path, str]  # the MD5 of each


def start_repository(root: Path) -> None:
    """DVC cannot open one that it was stopped in the middle of making, so it is made aside."""
    if not (root / ".dvc").exists():
        with TemporaryDirectory(prefix=".", dir=root) as scratch:
            with Repo.init(scratch, no_scm=True) as repo, repo.config.edit() as settings:
                settings["core"].update(analytics=False, check_update=False)
            Path(scratch, ".dvc/.gitignore").write_text("/cache\n/config.local\n/tmp\n")
            Path(scratch, ".dvc").rename(root / ".dvc")


def _is_ours(folder: Path) -> bool:
    return folder.name == STATE or (folder.parent.name == "results" and (folder / MANIFEST).exists())


def _repository(path: Path) -> Repo:
    """DVC searches every folder that is not ignored. The store and the results grow each night, and hold no dataset."""
    repo = Repo(str(next(each for each in (path, *path.parents) if each.is_dir())))
    ignored = repo.scm.is_ignored
    repo.scm.is_ignored = lambda each: _is_ours(Path(each)) or ignored(each)
    return repo


def _tracked(folder: Path) -> tuple[Path, str] | None:
    """The tracked folder that holds `folder`, and its recorded hash."""
    try:
        with _repository(folder) as repo:
            output = repo.find_outs_by_path(str(folder), strict=False)[0]
            return Path(output.fs_path), output.hash_info.value
    except NotDvcRepoError, OutputNotFoundError:
        return None
    except DvcException as error:
        raise WorldEvalError(f"DVC cannot read the repository around {folder}: {error}") from error


def track(folder: Path, project: Path) -> None:
    """Record a dataset that lies in the project and that DVC does not know yet. Its files are left as they are."""
    folder, project = folder.resolve(), project.resolve()
    if project not in folder.parents or _tracked(folder):
        return
    try:
        _repository(folder).close()
    except NotDvcRepoError:
        start_repository(project)
    try:
        with _repository(folder) as repo:
            repo.add(str(folder), relink=False)
    except DvcException as error:
        say(f"DVC cannot record {folder}: {error}")


def fetch(path: Path, revision: str | None, exports: Path) -> Path:
    """Where a dataset's files are. A revision is exported beside the store, so the workspace is left as it is.

    What the cache lacks comes from the DVC remote, as does a tracked dataset that has never been pulled.
    """
    try:
        if revision:
            with _repository(path) as repo:
                commit, inside = repo.scm.resolve_rev(revision), path.relative_to(repo.root_dir).as_posix()
                if not (export := exports / commit / inside).exists():
                    with atomic(export) as scratch:
                        DVCFileSystem(repo.root_dir, rev=commit).get(f"/{inside}", str(scratch), recursive=True)
            return export
        if not path.exists() and (tracked := _tracked(path)) and not tracked[0].exists():
            with _repository(path) as repo:
                repo.pull([str(tracked[0])])
        return path
    except (DvcException, SCMError, OSError) as error:
        raise WorldEvalError(
            f"DVC cannot get {path} at {revision or 'its recorded version'}: {error!r}. "
            "Check `revision`, and that `dvc push` has sent the data to the remote."
        ) from error


def version(folder: Path, cache: Path, exported: bool = False) -> Version:
    """Of a folder or a file. `cache` keeps hashes, so that only files touched since the last run are read again."""
    ignore, recorded = None, None
    if not exported:
        folder, recorded = _tracked(folder) or (folder, None)
        with suppress(NotDvcRepoError), _repository(folder) as repo:
            ignore = repo.dvcignore
    with closing(State(tmp_dir=str(cache))) as state:
        objects = HashFileDB(localfs, str(cache / "objects"), state=state)
        built = build(objects, str(folder), localfs, "md5", dry_run=True, ignore=ignore)[2]
    digest = built.hash_info.value
    files = {folder.joinpath(*parts): found.value for parts, _, found in built} if folder.is_dir() else {folder: digest}
    return Version(folder, digest, exported or digest == recorded, files)
