"""Can one adapter rank checkpoints at two control rates? Each rate has a project, and both train on the same data."""

from pathlib import Path
from unittest.mock import patch

from benchmarks.common import settings
from benchmarks.studies import fast_policy, lab
from worldeval.store import read_json
from worldeval.testbed import policies, project, record, script, simulator

SLOW, FAST = simulator.FPS, simulator.FPS * fast_policy.FACTOR
EPISODES = {"demonstrations": 50, "attempts": 350}  # of each task, at the fast rate
COLUMNS = ["Trained at, Hz", "Ranked at, Hz", "Adapter"]
CASES = [(SLOW, FAST)]  # the rates of the training episodes


def _record(root: Path, seed: int, episodes: dict[str, int]) -> None:
    """The scenes, the truth and `episodes` in a simulator whose steps are shorter, and whose arms are no quicker."""
    scenes = list(record.starts("scenes", record.EPISODES["scenes"], seed))
    with (
        patch.object(record, "FPS", FAST),
        patch.object(simulator, "SPEED", simulator.SPEED / fast_policy.FACTOR),
        patch.object(policies, "Policy", fast_policy.Policy),
    ):
        project.write_truth(root / "checkpoints", root / "truth.csv", scenes)
        for start in scenes:
            record.write_episode(root / "scenes", start, fast_policy.quickened(script.demonstrate(start.state)))
        for purpose, count in episodes.items():
            for start in record.starts(f"fast {purpose}", count, seed):
                careless = purpose == "attempts"
                actions = script.attempt(start.state, start.rng) if careless else script.demonstrate(start.state)
                record.write_episode(root / purpose, start, fast_policy.quickened(actions))


def measure(testbed: Path, case: tuple[int, ...]) -> list[lab.Row]:
    root, demo, episodes = lab.beside(testbed, "rates", case), settings(testbed), EPISODES if FAST in case else {}
    _record(root, demo["seed"], episodes)
    training = [each for each in demo["data"] if each["use"] == "training"]
    training += [{"path": purpose, "use": "training"} for purpose in episodes]
    rows = []
    for rate, scenes, truth, module in (
        (SLOW, "data/scenes", "real.csv", policies),
        (FAST, "scenes", "truth.csv", fast_policy),
    ):
        figures = lab.evaluate(
            root,
            truth,
            data=[{"path": scenes, "use": "scenes"}, *training],
            policies=[each | {"loader": f"{module.__name__}:Policy", "fps": rate} for each in demo["policies"]],
            train={"signals": ["action"]},
        )
        adapter = read_json(root / "results/latest/summary.json")["adapter"]
        rows.append([" and ".join(map(str, case)), rate, adapter[:6], *figures])
    return rows
