"""The folder that a demo is built in."""

from pathlib import Path

from worldeval.errors import WorldEvalError
from worldeval.store import atomic, read_json, write_json


def claim(root: Path, seed: int, closed_loop: bool) -> None:
    """It must be empty, or hold part of this same demo."""
    stamp, wanted = root / "testbed.json", {"seed": seed, "closed_loop": closed_loop}
    if not stamp.exists():
        if root.exists() and any(root.iterdir()):
            raise WorldEvalError(f"{root} holds files that are not a demo's. Choose a new or empty --workdir.")
        write_json(stamp, wanted)
    if (built := read_json(stamp)) != wanted:
        kind = "closed-loop demo" if built.get("closed_loop") else "demo"
        raise WorldEvalError(f"{root} holds the {kind} of seed {built['seed']}. Choose another --workdir.")


def configure(root: Path, template: Path, seed: int) -> Path:
    config = root / "worldeval.yaml"
    if not config.exists():
        with atomic(config) as path:
            path.write_text(f"{template.read_text()}\nseed: {seed}\n")
    return config
