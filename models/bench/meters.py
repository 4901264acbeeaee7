"""Reading time, memory and the device's rate of arithmetic."""

import gc
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

import torch

from worldeval.models import wan

PROCESS = Path("/proc/self")


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def timings(work: Callable[[], object], seconds: float) -> list[float]:
    """Of at least one call, and of as many as start within `seconds`. Warm `work` up first."""
    taken: list[float] = []
    while not taken or sum(taken) < seconds:
        start = now()
        work()
        taken.append(now() - start)
    return taken


def typical(work: Callable[[], object], seconds: float) -> float:
    return median(timings(work, seconds))


def matmul_rate(precision: str) -> float:
    """FLOP a second, at the best, in a large matrix product."""
    size = 8192 if torch.cuda.is_available() else 1024
    matrix = torch.randn(size, size, device=wan.device(), dtype=wan.dtype(precision))
    forms = [matrix]
    if matrix.is_cpu and precision == "fp32" and torch.backends.mkldnn.is_available():
        forms.append(matrix.to_mkldnn())  # on some processors oneDNN is twice as fast as the BLAS
    return 2 * size**3 / min(min(timings(partial(torch.nn.functional.linear, each, each), 0.5)) for each in forms)


def fresh_memory() -> None:
    """Free what is no longer used, and start a new peak."""
    torch.compiler.reset()
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    with suppress(OSError):
        (PROCESS / "clear_refs").write_text("5")


def peak_gb() -> float | None:
    """Of tensors on a GPU. Without one, of the whole process, where Linux tells it."""
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 1e9
    found = PROCESS.exists() and re.search(r"VmHWM:\s*(\d+) kB", (PROCESS / "status").read_text())
    return int(found[1]) * 1024 / 1e9 if found else None
