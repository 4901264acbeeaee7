"""What every stage of one run is given."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from worldeval.checksums import Checksums
from worldeval.config import Config, load
from worldeval.locks import turn
from worldeval.models.weights import locate
from worldeval.orphans import Reaper
from worldeval.store import Store


class Run:
    def __init__(self, config: Config) -> None:
        self.config = config
        # Seconds and tokens, by the video, the checkpoint or the stage that they went to.
        self.spent: dict[object, dict[str, float]] = defaultdict(dict)

    @cached_property
    def checksums(self) -> Checksums:
        return Checksums(self.config.state / "store")

    @cached_property
    def store(self) -> Store:
        return Store(self.config.state / "store", self.checksums.vet)

    @cached_property
    def weights(self) -> Path:
        return locate(self.config.model.weights, self.config.root)

    def weights_digest(self, *parts: str) -> list[str]:
        """Of those parts of the pipeline that it has."""
        return [self.store.digest(self.weights / part) for part in parts if (self.weights / part).exists()]


@contextmanager
def open_run(config: Path, **overrides: object) -> Iterator[Run]:
    """Runs of one project take turns, because two would train the same adapter into the same folder."""
    run = Run(load(config, Config, **overrides))
    with turn(run.config.state / "run.lock", f"Waiting for another run of {config} to finish."), closing(Reaper()):
        (run.config.state / ".gitignore").write_text("*\n")
        used = run.store.used
        try:
            yield run
        finally:
            run.checksums.seal(used)
