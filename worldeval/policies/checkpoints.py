"""Finding the checkpoints of a training run."""

from worldeval.config import PolicyConfig
from worldeval.errors import WorldEvalError
from worldeval.names import natural, plain
from worldeval.records import Checkpoint
from worldeval.store import Store


def find(policy: PolicyConfig, store: Store) -> list[Checkpoint]:
    """Each folder inside `checkpoints` is one, in order. A link to another of them, like LeRobot's `last`, is not."""
    root = policy.checkpoints / "checkpoints" if (policy.checkpoints / "checkpoints").is_dir() else policy.checkpoints
    folders = [root] if (root / "pretrained_model").is_dir() else sorted(root.glob("[!.]*/"), key=natural)
    originals = {folder.resolve() for folder in folders if not folder.is_symlink()}
    found = []
    for folder in folders:
        if not (folder.is_symlink() and folder.resolve() in originals):
            path = folder / "pretrained_model" if (folder / "pretrained_model").is_dir() else folder
            found.append(Checkpoint(policy.name, folder.name, path, store.digest(path)))
    if not found:
        raise WorldEvalError(
            f"{root} has no checkpoint of {policy.name}. Point `checkpoints` at a folder that has a folder for each."
        )
    return found


def reference(policy: PolicyConfig, checkpoints: list[Checkpoint]) -> Checkpoint:
    """The checkpoint whose latents stand for the demonstrations."""
    own = {plain(each.name): each for each in checkpoints if each.policy == policy.name}
    name = plain(policy.reference or list(own)[-1])
    if name not in own:
        choices = ", ".join(each.name for each in own.values())
        raise WorldEvalError(
            f"{policy.name} has no checkpoint {policy.reference}. Set `reference` to one of {choices}."
        )
    return own[name]
