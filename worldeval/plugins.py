"""Users' own readers, judges and feature networks, which a config names as `module:Class`."""

import pkgutil
import sys
from importlib.util import find_spec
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
    if not (colon and module.partition(".")[0]):
        return []
    # A package that was installed with `pip install -e` is in no folder on the path.
    linked = []
    if (spec := find_spec(module.partition(".")[0])) and spec.has_location:
        linked.append(str(Path(str(spec.origin)).parents[bool(spec.submodule_search_locations)]))
    places = (Path(folder, *module.split(".")) for folder in (*sys.path, *linked, str(root)))
    files = (file for place in places for file in (place.with_suffix(".py"), place / "__init__.py") if file.is_file())
    return [file.read_text(errors="replace") for file in list(files)[:1]]
