"""Signs that a checkpoint is broken, and not merely bad, in what it answers to recordings.

The world model plays no part, so whatever shows here is the policy's own failure.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from worldeval.store import Arrays

OFTEN = 0.25  # of the recordings
OUTSIDE = 0.3  # of a dimension's range
VIOLENT = 1.5  # times the speed that 99% of training episodes stay under
MOTIONLESS = 0.15  # of the operator's motion
LOST, ASTRAY = 0.8, 1.5  # errors, where always giving the mean action has 1
UNRELATED, BLIND = 0.2, 0.04  # of its changes from scene to scene with the operator's: the correlation, and the size
SAME = 0.01  # of the values' size


def _floored(scales: np.ndarray) -> np.ndarray:
    """An idle joint's noise must not set a hair trigger."""
    return scales.clip(0.2 * np.quantile(scales[scales > 0].tolist() or 1, 0.75))


def _speeds(steps: np.ndarray, fps: float) -> np.ndarray:
    """(width,): the greatest within any row of (rows, steps, width)."""
    return fps * np.abs(np.diff(steps, axis=1)).max((0, 1), initial=0)


def _alike(clips: np.ndarray) -> bool:
    return (
        len(clips) > 1
        and clips.size > 0
        and clips.std(0, np.float64).mean() <= SAME * np.abs(clips).mean(dtype=np.float64)
    )


@dataclass(frozen=True)
class Norms:
    """How the robot was driven: in training episodes, and in the recordings that checkpoints are shown."""

    low: np.ndarray
    high: np.ndarray
    speeds: np.ndarray
    shown: np.ndarray  # (clips, frames, width)
    rates: list[float]  # of those recordings

    @classmethod
    def of(cls, training: list[tuple[np.ndarray, float]], shown: list[np.ndarray], rates: list[float]) -> Norms:
        """`training` has each episode's actions and their rate."""
        steps = np.vstack([actions for actions, _ in training])
        speeds = np.quantile([_speeds(actions[None], fps) for actions, fps in training], 0.99, axis=0)
        gentle = 0.05 * _floored(np.ptp(steps, axis=0)) * max(rates)  # jitter, which smooth recordings lack
        return cls(steps.min(0), steps.max(0), np.maximum(speeds, gentle), np.vstack(shown), rates)

    def _scaled(self, answers: list[Arrays]) -> tuple[np.ndarray, np.ndarray]:
        scale = _floored(self.shown.std((0, 1), np.float64))
        return np.vstack([each["action"] for each in answers]) / scale, self.shown / scale

    def error(self, answers: list[Arrays]) -> float:
        ours, theirs = self._scaled(answers)
        return float(np.sqrt(np.square(ours - theirs).mean() / max(theirs.var((0, 1)).mean(), 1e-9)))

    def _excesses(self, answers: list[Arrays]) -> Iterator[tuple[str, str]]:
        chunks, span = [each["chunks"] for each in answers], _floored(self.high - self.low)
        outside = np.array([np.maximum(self.low - each, each - self.high).max((0, 1)) for each in chunks]) / span
        if (share := (outside.max(1) > OUTSIDE).mean()) >= OFTEN:
            index = outside.max(0).argmax()
            beyond = f"by up to {outside.max():.0%} of it in dimension {index}"
            yield "out_of_range", f"its actions leave the data's range in {share:.0%} of recordings, {beyond}"
        speeds = np.array(list(map(_speeds, chunks, self.rates, strict=True))) / self.speeds
        if (share := (speeds.max(1) > VIOLENT).mean()) >= OFTEN:
            faster = f"up to {speeds.max():.1f} times as fast as the data's in dimension {speeds.max(0).argmax()}"
            yield "violent", f"its actions jump in {share:.0%} of recordings, {faster}"

    def _strays(self, answers: list[Arrays], best_before: float) -> Iterator[tuple[str, str]]:
        (ours, theirs), error = self._scaled(answers), self.error(answers)
        if (motion := ours.std(1).mean()) < MOTIONLESS * (usual := theirs.std(1).mean()):
            yield "motionless", f"it moves {motion / usual:.0%} as much as the operator did"
        ours, theirs = (each - each.mean(0) for each in (ours, theirs))
        related = (ours * theirs).sum() / max(np.linalg.norm(ours) * np.linalg.norm(theirs), 1e-9)
        missed = f"its actions miss the operator's by {error:.2f} standard deviations"
        if error > ASTRAY:
            yield "astray", f"{missed}, far more than always giving the mean would"
        elif error > max(LOST, 2 * best_before):
            yield "astray", f"{missed}, and an earlier checkpoint's by {best_before:.2f}"
        elif error > LOST and (related < UNRELATED or ours.std() < BLIND * theirs.std()) and len(answers) >= 10:
            yield "astray", f"{missed}, and do not change from scene to scene as those do"

    def signs(self, answers: list[Arrays], best_before: float, by_latents: bool) -> Iterator[tuple[str, str]]:
        """Each kind of flag and its evidence. `best_before` is the least `error` earlier in its training run."""
        if "chunks" in answers[0]:  # latents in files come with no actions
            yield from self._excesses(answers)
            yield from self._strays(answers, best_before)
        latents, actions = (np.vstack([each[name] for each in answers]) for name in ("policy2vec", "action"))
        if _alike(latents) and (by_latents or _alike(actions)):
            yield "degenerate_latents", f"its latents are the same for all {len(answers)} recordings"
