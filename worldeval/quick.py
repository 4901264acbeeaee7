"""Starting and running sooner. `python -m worldeval.quick module:function FILE` calls the function on the file."""

import ctypes
import gc
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's


def keep_freed_memory() -> None:
    """Up to 1 GB of it. Otherwise every layer on a CPU gets new pages from the kernel, for a fifth of its time."""
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**30)
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**28)


def imported(name: str) -> Any:
    """A third of the time that large libraries take to load and exit goes to looking for garbage in them."""
    gc.disable()
    try:
        return resolve_name(name)
    finally:
        gc.freeze()
        gc.enable()


if __name__ == "__main__":
    keep_freed_memory()
    imported(sys.argv[1])(Path(sys.argv[2]))
