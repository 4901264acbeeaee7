"""Starting and running sooner. `python -m worldeval.quick module:function FILE` calls the function on the file."""

import atexit
import ctypes
import gc
import os
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # glibc's


def begin() -> None:
    """The first thing that a process of ours does."""
    # After all other exit handlers. Triton would then list as leaks the objects that `imported` froze.
    atexit.register(os.dup2, os.open(os.devnull, os.O_WRONLY), 2)
    # Keep up to 1 GB of freed memory, or every layer on a CPU gets new pages from the kernel, for a fifth of its time.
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
    begin()
    imported(sys.argv[1])(Path(sys.argv[2]))
