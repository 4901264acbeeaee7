import shutil

import pytest
import yaml
from dvc.repo import Repo
from recordings import write_aloha

from worldeval.config import Config, load
from worldeval.errors import WorldEvalError
from worldeval.tasks.ingest import ingest
from worldeval.tasks.run import Run


@pytest.fixture
def root(tmp_path):
    for number in range(9):
        write_aloha(tmp_path / f"data/episode_{number}.hdf5", offset=number)
    (tmp_path / "run/100").mkdir(parents=True)
    return tmp_path


def ingested(root, *data):
    settings = {"data": list(data) or [{"path": "data"}], "policies": [{"name": "act", "checkpoints": "run"}]}
    (root / "worldeval.yaml").write_text(yaml.safe_dump(settings))
    return ingest(Run(load(root / "worldeval.yaml", Config)))


def recorded(root):
    return yaml.safe_load((root / "data.dvc").read_text())["outs"][0]["md5"]


def test_changed_data_is_never_logged_under_the_recorded_hash(root):
    (before,) = ingested(root).versions
    assert (before.digest, before.recorded) == (recorded(root), True)

    write_aloha(root / "data/episode_0.hdf5", offset=50)
    (changed,) = ingested(root).versions
    assert changed.digest != recorded(root) == before.digest and not changed.recorded

    with Repo(str(root)) as repo:
        repo.add(str(root / "data"))
    (after,) = ingested(root).versions
    assert (after.digest, after.recorded) == (recorded(root), True) == (changed.digest, True)


def test_data_outside_the_project_is_hashed_and_left_alone(root, tmp_path_factory):
    outside = shutil.copytree(root / "data", tmp_path_factory.mktemp("outside") / "data")
    (version,) = ingested(root, {"path": str(outside)}).versions
    assert version.digest == ingested(root).versions[0].digest and not version.recorded
    assert list(outside.parent.iterdir()) == [outside]


def test_a_file_rewritten_during_a_run_is_not_read(root):
    scene = ingested(root).scenes[0]
    write_aloha(scene.recording.files[0], offset=50)
    with pytest.raises(WorldEvalError, match="changed during the run"):
        scene.recording.actions()


def test_neither_a_scene_nor_a_copy_of_one_is_trained_on(root):
    shutil.copytree(root / "data", root / "copy")
    data = ingested(root, {"path": "data"}, {"path": "copy", "use": "training"})
    scenes, training = ({each.recording.actions()[0, 0] for each in some} for some in (data.scenes, data.training))
    assert (len(scenes), len(data.training)) == (3, 6) and scenes | training == set(range(9))


def test_a_checkpoints_own_rollout_is_never_a_scene(root):
    for number in range(30):
        write_aloha(root / f"data/rollout_{number}.hdf5", offset=100 + number, checkpoint="act/100")
    assert [scene.checkpoint for scene in ingested(root).scenes] == [None] * 3


def test_too_few_episodes_of_any_task_names_the_setting(root):
    for number in range(9):
        write_aloha(root / f"data/episode_{number}.hdf5", instruction=f"pick {number}")
    with pytest.raises(WorldEvalError, match="set `task`"):
        ingested(root)
    assert ingested(root, {"path": "data", "task": "pick"}).tasks == ["pick"]
