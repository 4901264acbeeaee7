"""What a project remembers from one night to the next: its champion, and what has been decided."""

import shutil
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from worldeval.config import Config, PolicyConfig
from worldeval.errors import WorldEvalError
from worldeval.records import Checkpoint
from worldeval.store import FORMAT, Store, atomic, key, read_versioned, write_json


class Champion(BaseModel):
    policy: PolicyConfig
    name: str
    digest: str
    file: str  # its copy, in the folder of its digest

    @classmethod
    def crown(cls, config: Config, checkpoint: Checkpoint, store: Store) -> Self:
        """Its files are copied, because a trainer deletes and overwrites old checkpoints."""
        policy = next(each for each in config.policies if each.name == checkpoint.policy)
        file = checkpoint.name + checkpoint.path.suffix * checkpoint.path.is_file()
        champion = cls(policy=policy, name=checkpoint.name, digest=checkpoint.digest, file=file)
        if not (copy := champion.path(config)).exists():
            with atomic(copy) as scratch:
                (shutil.copyfile if checkpoint.path.is_file() else shutil.copytree)(checkpoint.path, scratch)
                if store.digest(scratch) != checkpoint.digest:
                    raise WorldEvalError(f"{checkpoint.path} changed during the run. Run again.")
        return champion

    def path(self, config: Config) -> Path:
        return config.state / "champion" / self.digest / self.file

    def among(self, config: Config, found: list[Checkpoint]) -> tuple[Config, str]:
        """Its label, and a config that has it. Where its own files have gone, that names the copy."""
        own = {each.name: each.digest for each in found if each.policy == self.policy.name}
        if same := [name for name, digest in own.items() if digest == self.digest]:
            return config, f"{self.policy.name}/{self.name if self.name in same else same[0]}"
        name, copy = self.name + "-champion" * (self.name in own), self.path(config)
        policies = {each.name: each for each in config.policies}
        policy = policies.get(self.policy.name)
        if policy and key(policy.identity()) == key(self.policy.identity()):
            policy = policy.model_copy(update={"kept": policy.kept | {name: copy}})
        else:  # the settings of a later training run would not suit it
            own_name, name = self.policy.name + "-champion" * bool(policy), self.name
            alone = {"name": own_name, "checkpoints": copy.parent, "kept": {}, "reference": None}
            policy = self.policy.model_copy(update=alone)
        policies[policy.name] = policy
        return config.model_copy(update={"policies": tuple(policies.values())}), f"{policy.name}/{name}"


class Ledger(BaseModel):
    format_version: int = FORMAT
    champion: Champion | None = None
    named: str | None = None  # nightly.champion as it was last obeyed
    deposed: set[str] = set()  # the digests of champions that it replaced, which are not promoted again
    basis: str = ""
    settled: set[str] = set()  # the checkpoints that have their decision on that basis
    stopped: dict[str, int] = {}  # after how many scenes of each task, by label
    # Of the last night that ran, to tell whether there is anything new.
    results: str = ""  # its folder's name
    inputs: str = ""
    seen: set[str] = set()
    folders: list[Path] = []  # of its data, linked ones included
    stamps: str = ""  # of their files
    retries: int = 0  # that are left, if it was incomplete

    @classmethod
    def read(cls, config: Config) -> Self:
        path = config.state / "ledger.json"
        return cls.model_validate(read_versioned(path)) if path.exists() else cls()

    def write(self, config: Config) -> None:
        write_json(config.state / "ledger.json", self)
