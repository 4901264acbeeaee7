"""The self-checks from end to end, on one task. benchmarks/ has them on an adapter that is trained enough to pass."""

import csv
import shutil

import numpy as np
import pytest
import yaml
from recordings import episodes
from trusted import of_task

from worldeval.config import Config, load
from worldeval.datasets import unlike
from worldeval.datasets.body import Body
from worldeval.flows.evaluate import evaluate
from worldeval.store import read_arrays, read_json
from worldeval.tasks.ingest import ingest
from worldeval.tasks.run import Run
from worldeval.testbed import script
from worldeval.testbed.record import write_episode
from worldeval.testbed.render import render
from worldeval.testbed.simulator import HOME, play


@pytest.fixture(scope="module")
def root(testbed, tmp_path_factory):
    root = tmp_path_factory.mktemp("checks")
    for start in of_task("scenes", 12):
        write_episode(root / "scenes", start, script.demonstrate(start.state))
    for number, start in enumerate(of_task("attempts", 60)):
        write_episode(root / "attempts", start, script.demonstrate(start.state, np.full((3, 2), 0.1 * (number > 4))))
    shutil.copytree(testbed / "checkpoints/regression/000500", root / "run/000500")
    config = {
        "data": [{"path": "scenes", "use": "scenes"}, {"path": "attempts", "use": "training"}],
        "policies": [{"name": "own", "checkpoints": "run", "loader": "worldeval.testbed.policies:Policy"}],
        "train": {"steps": 60, "sketch_steps": 30},
        "generate": {"steps": 1},
        "score": {"features": None},
    }
    for judge in ("Yellow", "Yes", "Coin"):
        (root / f"{judge}.yaml").write_text(yaml.safe_dump(config | {"judge": {"name": f"own:{judge}"}}))
    return root


@pytest.fixture(scope="module")
def first(root):
    return evaluate.fn(root / "Yellow.yaml")


def test_a_barely_trained_adapter_is_blamed_and_gives_no_ranking(first):
    summary = read_json(first / "summary.json")
    assert summary["judge"]["accuracy"] == 1 and summary["controls"] == {"replay": 0.5, "shuffled": 0, "frozen": 0}
    assert summary["trust"]["verdict"] == "untrusted" and "does not follow its signal" in summary["trust"]["reasons"][0]
    assert summary["winner"] is None and [each["rank"] for each in summary["ranking"]] == [None]
    page = (first / "report.html").read_text()
    assert page.index("does not follow its signal") < page.index("own/000500") and "<th>Rank" not in page


@pytest.mark.parametrize(("judge", "habit"), [("Yes", True), ("Coin", False)])
def test_a_bad_judge_is_blamed_and_no_video_is_drawn_again(first, root, judge, habit):
    summary = read_json((results := evaluate.fn(root / f"{judge}.yaml")) / "summary.json")
    reason, *others = summary["trust"]["reasons"]
    assert summary["trust"]["verdict"] == "untrusted" and reason.startswith("The judge is right about only")
    assert ("nearly everything a success" in reason) == habit and not any("The world model" in each for each in others)
    assert {each.name for each in results.glob("videos/*")} == {each.name for each in first.glob("videos/*")}


def test_checks_are_never_trained_on_and_are_cached(first, root):
    data = ingest(Run(load(root / "Yellow.yaml", Config)))
    rows = csv.DictReader((first / "checks.csv").read_text().splitlines())
    used = {row["scene"] for row in rows}
    assert len(data.training) == 48 and len(used) == 24 and used.isdisjoint(each.name for each in data.training)
    assert read_json(evaluate.fn(root / "Yellow.yaml") / "summary.json")["work"]["check"]["computed"] == 0


def test_the_frozen_signal_is_the_robots_own_pose(first, root):
    signals = [each["action"] for each in map(read_arrays, root.glob(".worldeval/store/signals/*/*"))]
    (still,) = [each for each in signals if not np.ptp(each, axis=1).any()]
    np.testing.assert_allclose(still[0, 0], HOME.ravel(), atol=0.01)


def test_a_shuffled_signal_truly_fails_and_a_fixed_layout_has_none():
    some = [each.state for each in of_task("scenes", 20)]
    frames, actions = np.stack(list(map(render, some))), list(map(script.demonstrate, some))
    pairs = unlike.pairs(frames, actions)
    assert len(pairs) == 20 and not any(play(some[scene], actions[donor])[-1].success for scene, donor in pairs)
    rng = np.random.default_rng(0)
    lit = frames[:1] + rng.normal(0, 5, frames.shape) + rng.uniform(-40, 0, (20, 1, 1, 1))
    assert unlike.pairs(lit.clip(0, 255).astype(np.uint8), actions) == []


def test_scenes_in_another_room_are_unlike_the_recordings_and_new_layouts_are_not():
    known, scenes = (np.stack([render(each.state) for each in of_task(name, 13)]) for name in ("attempts", "scenes"))
    assert not unlike.are_foreign(scenes, known)
    assert unlike.are_foreign((scenes * [1, 0.9, 0.85]).astype(np.uint8), known)


@pytest.mark.parametrize(("scatter", "expected"), [(200, 12), (3, 0)])
def test_a_small_thing_in_a_large_picture_changes_the_layout_unless_it_is_only_nudged(scatter, expected):
    frames, places = np.full((12, 480, 640, 3), 200, np.uint8), np.random.default_rng(0).integers(scatter, size=(12, 2))
    for frame, (row, column) in zip(frames, places + 100, strict=True):
        frame[row : row + 20, column : column + 20] = 40
    assert len(unlike.pairs(frames, list(places[:, None] + np.arange(12)[:, None, None]))) == expected


@pytest.mark.parametrize("name", ["droid_lerobot_v3", "gr00t_lerobot_v2"])
def test_holding_still_is_near_a_real_robots_first_action(shared, name):
    found = episodes(shared / "samples" / name)
    actions, states = found[0].recording.actions(), found[0].recording.states()
    still = Body.fitting(found[0], found).holding(states[0], actions[0], np.ptp(actions, axis=0))
    assert np.abs(still - actions[0]).max() < 0.5
