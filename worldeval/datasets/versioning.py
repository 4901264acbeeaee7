"""Data versions, as DVC counts them. The hash is always that of the files as they are, not as they were recorded."""

import logging
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from dvc.exceptions import DvcException, NotDvcRepoError, OutputNotFoundError
from dvc.fs import localfs
from dvc.repo import Repo
from dvc_data.hashfile.build import build
from dvc_data.hashfile.db import HashFileDB
from dvc_data.hashfile.state import State

from worldeval.progress import say

logging.getLogger("dvc").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Version:
    folder: Path  # the dataset, or the folder around it that DVC tracks
    digest: str  # DVC's `<md5>.dir`
    recorded: bool  # whether a .dvc file holds this hash, so that the data can be had again
    files: dict[Path, str]  # the MD5 of each


def start_repository(root: Path) -> None:
    if not (root / ".dvc/config").exists():
        with Repo.init(str(root), no_scm=True, force=True) as repo, repo.config.edit() as settings:
            settings["core"].update(analytics=False, check_update=False)
        (root / ".dvc/.gitignore").write_text("/cache\n/config.local\n/tmp\n")


def _tracked(folder: Path) -> tuple[Path, str] | None:
    """The tracked folder that holds `folder`, and its recorded hash."""
    with suppress(NotDvcRepoError, OutputNotFoundError), Repo(str(folder)) as repo:
        output = repo.find_outs_by_path(str(folder), strict=False)[0]
        return Path(output.fs_path), output.hash_info.value
    return None


def track(folder: Path, project: Path) -> None:
    """Record a dataset that lies in the project and that DVC does not know yet. Its files are left as they are."""
    folder, project = folder.resolve(), project.resolve()
    if project not in folder.parents or _tracked(folder):
        return
    try:
        Repo.find_root(str(folder))
    except NotDvcRepoError:
        start_repository(project)
    try:
        with Repo(str(folder)) as repo:
            repo.add(str(folder), relink=False)
    except DvcException as error:
        say(f"DVC cannot record {folder}: {error}")


def version(folder: Path, cache: Path) -> Version:
    """`cache` keeps the hashes of files, so that only those touched since the last run are read again."""
    folder, recorded = _tracked(folder.resolve()) or (folder.resolve(), None)
    ignore = None
    with suppress(NotDvcRepoError), Repo(str(folder)) as repo:
        ignore = repo.dvcignore
    with closing(State(tmp_dir=str(cache))) as state:
        objects = HashFileDB(localfs, str(cache / "objects"), state=state)
        tree = build(objects, str(folder), localfs, "md5", dry_run=True, ignore=ignore)[2]
    files = {folder.joinpath(*parts): found.value for parts, _, found in tree}
    return Version(folder, tree.hash_info.value, tree.hash_info.value == recorded, files)
