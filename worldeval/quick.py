"""Starting sooner. `python -m worldeval.quick module:function FILE` calls the function on the file."""

import gc
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any


def imported(name: str) -> Any:
    """A third of the time that large libraries take to load and exit goes to looking for garbage in them."""
    gc.disable()
    try:
        return resolve_name(name)
    finally:
        gc.freeze()
        gc.enable()


if __name__ == "__main__":
    imported(sys.argv[1])(Path(sys.argv[2]))
