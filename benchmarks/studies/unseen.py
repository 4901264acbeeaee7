"""Does the ranking hold in scenes unlike the training episodes? The adapter and the judge stay the demo's."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.common import settings
from benchmarks.studies import lab, looks
from worldeval.testbed import project, record
from worldeval.testbed.canvas import Canvas
from worldeval.testbed.simulator import TASKS

WORDINGS = {
    "place_cup": "set the mug down on the green pad",
    "handover_block": "pass the cube across and leave it on the orange square",
    "strike_block": "grab the mallet and hit the brick",
}
CHANGES = {
    "nothing": partial(looks.drawn_by, Canvas),
    "background, mild": partial(looks.drawn_by, looks.Tinted),
    "background, strong": partial(looks.drawn_by, looks.Checked),
    "objects' colour": partial(looks.drawn_by, looks.Recoloured),
    "objects' shape": partial(looks.drawn_by, looks.Reshaped),
    "instruction": partial(
        patch.dict, TASKS, {name: replace(task, instruction=WORDINGS[name]) for name, task in TASKS.items()}
    ),
}
COLUMNS = ["Changed"]
CASES = list(CHANGES)


def measure(testbed: Path, case: str) -> list[lab.Row]:
    root, seed, count = lab.beside(testbed, "unseen", case), lab.seed_of(testbed), record.EPISODES["scenes"]
    with CHANGES[case]():
        record.record_scripted(root / "scenes", "scenes", count, seed)
        project.write_truth(root / "checkpoints", root / "truth.csv", list(record.starts("scenes", count, seed)))
    training = [each for each in settings(root)["data"] if each["use"] == "training"]
    return [[case, *lab.evaluate(root, "truth.csv", data=[{"path": "scenes", "use": "scenes"}, *training])]]
