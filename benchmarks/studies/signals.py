"""Which signal, by which wiring? Each adapter learns one signal, for the preset's number of steps."""

import itertools
from pathlib import Path

from benchmarks.studies import lab

COLUMNS = ["Wiring", "Signal"]
CASES = list(itertools.product(("frames", "text"), ("action", "policy2vec", "onehot", "vqvae")))


def measure(testbed: Path, case: tuple[str, str]) -> list[lab.Row]:
    wiring, signal = case
    root = lab.beside(testbed, "signals", case)
    return [[*case, *lab.evaluate(root, signal=signal, train={"signals": [signal], "wiring": wiring})]]
