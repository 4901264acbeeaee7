"""Users' own readers, judges and feature networks, which a config names as `module:Class`."""

import pkgutil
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
