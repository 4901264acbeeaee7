import hashlib
import shutil

import h5py
import pytest
import yaml
from dvc.repo import Repo
from recordings import write_aloha, write_lerobot, write_robomimic
from repository import commit, git

from worldeval.config import Config, load
from worldeval.errors import WorldEvalError
from worldeval.tasks.ingest import ingest
from worldeval.tasks.run import Run


@pytest.fixture
def root(tmp_path):
    for number in range(9):
        write_aloha(tmp_path / f"data/episode_{number}.hdf5", offset=number)
    (tmp_path / "run/100").mkdir(parents=True)
    (tmp_path / "run/100/weights").touch()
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


def test_dvc_does_not_search_what_grows_each_night(root):
    ingested(root)
    (root / "results/night").mkdir(parents=True)
    for name in (".worldeval/store/unreadable.dvc", "results/night/unreadable.dvc", "results/night/store.txt"):
        (root / name).write_text("[")
    assert ingested(root).versions[0].recorded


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


def test_a_task_typed_in_several_ways_is_one_task(root):
    spellings = ["place cup", "Place Cup", "place\xa0cup"] * 3
    (root / "labels.csv").write_text("episode,task\n" + "".join(f"{n}.0,{each}\n" for n, each in enumerate(spellings)))
    data = ingested(root, {"path": "data", "labels": "labels.csv"})
    assert {each.task for each in (*data.scenes, *data.training)} == {"place cup"}


def test_too_few_episodes_of_any_task_names_the_setting(root):
    for number in range(9):
        write_aloha(root / f"data/episode_{number}.hdf5", instruction=f"pick {number}")
    with pytest.raises(WorldEvalError, match="set `task`"):
        ingested(root)
    assert ingested(root, {"path": "data", "task": "pick"}).tasks == ["pick"]


def test_an_episode_that_cannot_be_decoded_is_skipped_and_another_becomes_a_scene(root):
    lost = ingested(root).scenes[0]
    write_aloha(lost.recording.files[0], form="padded", offset=70)
    with h5py.File(lost.recording.files[0], "a") as file:
        file["observations/images/top"][9] = 7
    data = ingested(root)
    assert [each.name for each in data.skipped] == [lost.name] and "cannot be decoded" in data.skipped[0].reason
    assert (len(data.scenes), len(data.training)) == (2, 6)


def test_formats_mix_in_one_project_once_their_cameras_share_a_name(root):
    write_lerobot(root / "more", "v3.0", cameras=("overhead",))
    more = {"path": "more", "use": "training"}
    assert "has no camera top" in ingested(root, {"path": "data"}, more).skipped[0].reason
    data = ingested(root, {"path": "data"}, more | {"cameras": {"top": "observation.images.overhead"}})
    assert {each.fps for each in data.training} == {10, 50} and data.cutter.glimpses(data.training[-1], 3).any()


def test_datasets_whose_actions_differ_do_not_mix(root):
    write_lerobot(root / "more", "v3.0")
    with pytest.raises(WorldEvalError, match=r"names \['x', 'y'\], not \['y', 'x'\]"):
        ingested(root, {"path": "data", "actions": {"names": ["y", "x"]}}, {"path": "more", "use": "training"})


def test_a_single_file_is_a_dataset_and_files_listed_elsewhere_are_hashed_too(root):
    write_robomimic(root / "image.hdf5")
    write_robomimic(root / "other.hdf5", count=11)
    data = ingested(root, {"path": "image.hdf5", "use": "scenes"}, {"path": "other.hdf5", "use": "training"})
    assert data.versions[0].digest == hashlib.md5((root / "image.hdf5").read_bytes()).hexdigest()

    (root / "listing").mkdir()
    (root / "listing/metadata.csv").write_text("\n".join(["file_path", *map(str, root.glob("data/*"))]))
    assert [each.folder.name for each in ingested(root, {"path": "listing"}).versions] == ["listing", "data"]


def test_a_colleague_pulls_from_the_remote_and_evaluates_an_older_revision(root, tmp_path_factory):
    git(root, "init", "-q")
    hashes = []
    with Repo.init(str(root)) as repo:
        with repo.config.edit() as settings:
            settings["remote"]["lab"], settings["core"]["remote"] = (
                {"url": str(tmp_path_factory.mktemp("remote"))},
                "lab",
            )
        for tag in ("old", "new"):
            write_aloha(root / f"data/{tag}.hdf5", offset=len(hashes) + 20)
            repo.add(str(root / "data"))
            repo.push()
            commit(root, tag)
            hashes.append(recorded(root))
    git(root, "clone", "-q", ".", clone := tmp_path_factory.mktemp("clone"))
    shutil.copytree(root / "run", clone / "run", dirs_exist_ok=True)

    for entry, digest, count in (({}, hashes[1], 11), ({"revision": "old"}, hashes[0], 10)):
        data = ingested(clone, {"path": "data"} | entry)
        assert (data.versions[0].digest, data.versions[0].recorded) == (digest, True)
        assert len(data.scenes) + len(data.training) == count and len(list(clone.glob("data/*"))) == 11
    with pytest.raises(WorldEvalError, match="Check `revision`"):
        ingested(clone, {"path": "data", "revision": "older"})
