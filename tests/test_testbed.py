from pathlib import Path

import pytest
import yaml

from worldeval.datasets.versioning import version
from worldeval.errors import WorldEvalError
from worldeval.testbed import project, record, script
from worldeval.testbed.bussing import record as bussing
from worldeval.testbed.simulator import play


def test_the_committed_data_hash_is_true(tmp_path):
    record.record_data(tmp_path / "data", 0)
    (committed,) = yaml.safe_load((Path(__file__).parents[1] / "data.dvc").read_text())["outs"]
    assert version(tmp_path / "data", tmp_path / "hashes").digest == committed["md5"]


def test_demonstrations_succeed_and_fail_on_another_scene():
    starts = list(record.starts("scenes", 40, 0))
    plans = [script.demonstrate(start.state) for start in starts]
    assert all(play(start.state, plan)[-1].success for start, plan in zip(starts, plans, strict=True))
    assert sum(play(start.state, plan)[-1].success for start, plan in zip(starts[1:], plans, strict=False)) < 6


def test_no_scene_is_among_the_starts_of_pretraining():
    def layouts(*arguments):
        return {tuple(start.state.item) for start in record.starts(*arguments)}

    assert not layouts("scenes", 40, 0) & layouts("pretraining", record.PRETRAINING_EPISODES, 0)


def test_the_demo_writes_into_no_folder_that_is_not_its_own(tmp_path, testbed):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(WorldEvalError, match="not a demo's"):
        project.build(tmp_path, 0)
    with pytest.raises(WorldEvalError, match="seed 0"):
        project.build(testbed, 1)


def test_the_long_task_needs_four_chunks_and_earns_partial_credit():
    plays = [bussing.by_script(play) for play in bussing.starts("scenes", 20, 0)]
    assert {tuple(table.credit for table in play.tables[4::4]) for play in plays} == {(0, 0.5, 0.5, 1, 1, 1)}
    careless = [bussing.by_script(play, 0.12, 0.15).tables[-1].credit for play in bussing.starts("attempts", 40, 0)]
    assert {0.25, 0.5} <= set(careless)
