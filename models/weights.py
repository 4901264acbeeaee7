"""Finding a Wan pipeline's files."""

from pathlib import Path

from huggingface_hub import snapshot_download

from worldeval.errors import WorldEvalError

MINI = Path(__file__).with_name("wan_mini")


def locate(name: str, root: Path, only: list[str] | None = None) -> Path:
    """The folder of `wan-mini`, of a path from `root`, or of a Hugging Face repository, which is downloaded."""
    folder = MINI if name == "wan-mini" else root / Path(name).expanduser()
    if not folder.is_dir():
        try:
            folder = Path(snapshot_download(name, allow_patterns=only, ignore_patterns=["assets/*", "examples/*"]))
        except (OSError, ValueError) as error:
            raise WorldEvalError(
                f"model.weights is {name}, which is not a folder and cannot be downloaded: {error}"
            ) from error
    if not (folder / "model_index.json").exists():
        raise WorldEvalError(f"{folder} has no model_index.json. model.weights needs a pipeline in diffusers' format.")
    return folder
