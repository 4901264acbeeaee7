"""Several predictions of the same real results, side by side."""

from collections import defaultdict
from statistics import fmean

from worldeval.stats.agreement import compare, regret

Rates = dict[tuple[str, str], float]  # by checkpoint and task


def _regret(real: Rates, proxy: Rates) -> float | None:
    """Among the checkpoints that have every task."""
    by_checkpoint = defaultdict(list)
    for cell, rate in real.items():
        by_checkpoint[cell[0]].append((rate, proxy[cell]))
    tasks = len({task for _, task in real})
    means = [tuple(map(fmean, zip(*own, strict=True))) for own in by_checkpoint.values() if len(own) == tasks]
    return regret(*zip(*means, strict=True)) if len(means) > 1 else None


def side_by_side(
    real: Rates, rates: dict[str, Rates], distances: dict[str, Rates]
) -> dict[str, dict[str, float | None]]:
    """Each is scored on the results that all of them predict. Of distances, the least is best, and none is a rate."""
    proxies = rates | {name: {cell: -each for cell, each in own.items()} for name, own in distances.items()}
    real = {cell: rate for cell, rate in real.items() if all(cell in own for own in proxies.values())}
    found = {}
    for name, own in proxies.items() if real else ():
        figures = vars(compare((cell[1], rate, own[cell]) for cell, rate in real.items()).mean)
        found[name] = figures | {"regret": _regret(real, own), "results": len(real)}
        found[name] |= {"mae": None} if name in distances else {}
    return found
