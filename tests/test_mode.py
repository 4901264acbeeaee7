"""Which mode a project runs in, and scenes that are photographs."""

import numpy as np
import pytest
import yaml
from PIL import Image
from recordings import frames, write_aloha

from worldeval.config import Config, load
from worldeval.errors import WorldEvalError
from worldeval.tasks.ingest import ingest
from worldeval.tasks.run import Run

POLICY = {"name": "own", "checkpoints": "run", "loader": "own:Steady"}  # its chunk is four steps
LATENTS = {"name": "files", "checkpoints": "run", "loader": "latents"}
ROOM = [{"path": "data"}, {"path": "room"}]


def ingested(root, count=10, **settings):
    for number in range(6):
        write_aloha(root / f"data/episode_{number}.hdf5", count, offset=number, fps=10)
    (root / "run/100").mkdir(parents=True, exist_ok=True)
    (root / "run/100/weights").touch()
    (root / "worldeval.yaml").write_text(yaml.safe_dump({"data": [{"path": "data"}], "policies": [POLICY]} | settings))
    return ingest(Run(load(root / "worldeval.yaml", Config)))


@pytest.mark.parametrize(
    ("settings", "horizons"),
    [
        ({}, {"pick": 0.9}),
        ({"horizon_seconds": {"Pick": 3}}, {"pick": 3}),
        ({"count": 5}, {}),
        ({"count": 5, "mode": "closed_loop"}, {"pick": 0.4}),
        ({"mode": "replay"}, {}),
        ({"preset": "paper"}, {}),
        ({"policies": [POLICY, LATENTS], "signal": "policy2vec"}, {}),
    ],
)
def test_the_loop_closes_where_every_policy_can_be_asked_and_the_task_outlasts_a_chunk(tmp_path, settings, horizons):
    data = ingested(tmp_path, **settings)
    assert data.horizons == horizons and data.mode == ("closed_loop" if horizons else "replay")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"policies": [LATENTS], "signal": "policy2vec", "mode": "closed_loop"}, "cannot be asked"),
        ({"horizon_seconds": {"pock": 3}}, "names 'pock'"),
        ({"horizon_seconds": {"pick": 1e9}}, "3600"),
    ],
)
def test_a_loop_that_cannot_be_had_is_refused(tmp_path, settings, cause):
    with pytest.raises(WorldEvalError, match=cause):
        ingested(tmp_path, **settings)


def photographed(root, state="0.5 1", instruction="pick", size=(96, 64)):
    """As a phone saves it: on its side, with a note that says so."""
    (root / "room").mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(frames(21)[20]).resize(size).rotate(90, expand=True).save(root / "room/Desk.JPG", exif=exif)
    rows = f'instruction,state,top,notes\n{instruction},"{state}",Desk.JPG,by the window\npick,0 0,lost.png,\n'
    (root / "room/scenes.csv").write_text(rows)


@pytest.mark.parametrize("state", ["0.5 1", "[0.5, 1.0]", "0.5,1", "0,5 1", "0,5; 1,0", "[5e-01  1.]"])
def test_a_photograph_is_a_scene_at_the_cameras_size(tmp_path, state):
    photographed(tmp_path, state)
    data = ingested(tmp_path, data=ROOM)
    (scene,) = data.scenes
    assert (scene.name, scene.fps, data.horizons, len(data.training)) == ("room/Desk", 10, {"pick": 0.9}, 6)
    assert scene.recording.states().tolist() == [[0.5, 1]] and [each.name for each in data.skipped] == ["room/lost"]
    np.testing.assert_allclose(scene.recording.images("top", [0])[0, [4, 28]], frames(21)[20, [4, 28]], atol=6)


@pytest.mark.parametrize(
    ("photograph", "settings", "cause"),
    [
        ({"state": "1 2 3"}, {}, "has 3 numbers, and the robot's has 2"),
        ({"state": "home"}, {}, "line 2, state is 'home'"),
        ({"size": (64, 96)}, {}, "is 64 x 96, and the camera records 48 x 32"),
        ({"instruction": "juggle"}, {}, "how long 'juggle' takes"),
        ({}, {"mode": "replay"}, "replay needs a recording"),
    ],
)
def test_a_photograph_that_cannot_be_a_scene_is_refused(tmp_path, photograph, settings, cause):
    photographed(tmp_path, **photograph)
    with pytest.raises(WorldEvalError, match=cause):
        ingested(tmp_path, data=ROOM, **settings)
