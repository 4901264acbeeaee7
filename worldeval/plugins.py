"""Users' own readers, judges and feature networks, which a config names as `module:Class`."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from worldeval.errors import WorldEvalError


def resolve(name: str, setting: str, built_in: dict[str, str]) -> Any:
    try:
        return pkgutil.resolve_name(built_in.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise WorldEvalError(
            f"{setting} is {name}, which cannot be loaded ({error}). "
            f"Use {', '.join(built_in)} or module:Class, with the module on PYTHONPATH."
        ) from error


def code(name: str | None, root: Path) -> list[str]:
    """The source of the module that a `module:name` names, for a key, so that mending it is not ignored."""
    module, colon, _ = (name or "").partition(":")
    places = (Path(folder, *module.split(".")) for folder in (*sys.path, str(root)) if colon and module)
    files = (file for place in places for file in (place.with_suffix(".py"), place / "__init__.py") if file.is_file())
    return [file.read_text(errors="replace") for file in list(files)[:1]]
