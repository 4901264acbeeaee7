import os
import threading
from pathlib import Path
from types import SimpleNamespace

import h5py
import msgpack
import numpy as np
import pytest
import torch
from recordings import episodes, frames, write_aloha
from websockets.sync.server import serve

from worldeval.config import PolicyConfig
from worldeval.errors import CheckpointError, WorldEvalError
from worldeval.policies.client import connect
from worldeval.records import Checkpoint


def replay(root, checkpoint="sound", **settings):
    write_aloha(root / "data/episode_0.hdf5", count=10, policy_seed=100)
    write_aloha(root / "data/episode_1.hdf5", count=5, policy_seed=200)
    config = PolicyConfig(**{"name": "echo", "checkpoints": root, "loader": "own:Echo"} | settings)
    with connect(config, SimpleNamespace(root=root, state=root)) as client:
        client.load(Checkpoint("echo", "1", Path(checkpoint), ""))
        return list(client.replay(episodes(root / "data", actions={"space": "joint"})))


@pytest.mark.parametrize("batch_size", [1, 2, 16])
def test_a_policy_is_asked_once_a_horizon_with_that_steps_frame_and_noise(tmp_path, batch_size):
    (first, _), (second, _) = replay(tmp_path, batch_size=batch_size)
    assert np.array_equal(first, np.repeat([[0, 100], [40, 104], [80, 108]], 4, axis=0))
    assert np.array_equal(second, [[0, 200]] * 4)


def test_a_policy_gets_its_history_and_its_own_orientation(tmp_path):
    assert replay(tmp_path, options={"history": 2})[0][0][::4, 0].tolist() == [0, 30, 70]
    assert replay(tmp_path, orientation="mirrored")[0][0][::4, 0].tolist() == [0, 40, 80]
    assert replay(tmp_path, orientation="turned")[0][0][::4, 0].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"checkpoint": "raises"}, "out of memory"),
        ({"checkpoint": "dies"}, "crashed"),
        ({"checkpoint": "hangs", "timeout_seconds": 3}, "no answer within"),
        ({"checkpoint": "nan"}, "not finite"),
        ({"checkpoint": "short"}, "shape"),
        ({"checkpoint": "narrow"}, "width 1"),
        ({"cameras": {"top": "side"}}, "needs the camera side"),
        ({"actions": {"space": "end_effector"}}, "space end_effector, not joint"),
        ({"fps": 10}, "10 times a second"),
        ({"loader": "lerobot"}, "`python` must name"),
    ],
)
def test_a_faulty_checkpoint_is_refused_with_the_cause(tmp_path, settings, cause):
    with pytest.raises(CheckpointError, match=cause):
        replay(tmp_path, **settings)


def test_a_missing_interpreter_names_the_setting(tmp_path):
    with pytest.raises(WorldEvalError, match="`python`"):
        replay(tmp_path, python=tmp_path / "python")


def test_any_torch_policy_gives_its_last_calls_latents_and_must_load_whole(tmp_path):
    shapes = {"body.weight": (12, 2), "body.bias": (12,), "head.weight": (2, 3), "head.bias": (2,)}
    weights = {name: torch.randn(shape) for name, shape in shapes.items()}
    torch.save(weights, path := tmp_path / "100.pt")
    settings = {"loader": "torch", "options": {"load": "own:load", "layer": "head", "cameras": ["top"], "horizon": 4}}
    (actions, latents), (again, _) = (replay(tmp_path, path, batch_size=size, **settings)[0] for size in (1, 16))
    np.testing.assert_allclose(latents @ weights["head.weight"].numpy().T + weights["head.bias"].numpy(), actions, 1e-3)
    assert np.array_equal(actions, again)

    torch.save({f"module.{name}": tensor for name, tensor in weights.items()}, path)
    with pytest.raises(CheckpointError, match="4 of its parameters did not load"):
        replay(tmp_path, path, **settings)


def test_an_openpi_server_is_sent_its_own_keys_and_its_errors_are_shown(tmp_path):
    def array(packed):
        return np.frombuffer(packed[b"data"], packed[b"dtype"]).reshape(packed[b"shape"])

    requests = []

    def answer(socket):
        socket.send(msgpack.packb({}))
        for message in socket:
            requests.append(request := msgpack.unpackb(message))
            if "joints" not in request:
                return socket.send("Traceback\nKeyError: 'joints'")
            chunk = np.full((8, 2), array(request["joints"])[0], "<f8")
            packed = {b"__ndarray__": True, b"data": chunk.tobytes(), b"dtype": "<f8", b"shape": chunk.shape}
            socket.send(msgpack.packb({"actions": packed}))

    with serve(answer, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever).start()
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        options = {"url": url, "horizon": 5, "images": {"images.cam_high": "top"}, "channels_first": True}
        actions, latents = replay(tmp_path, loader="openpi", options=options | {"state": {"joints": [0, 1]}})[0]
        with pytest.raises(CheckpointError, match="KeyError: 'joints'"):
            replay(tmp_path, loader="openpi", options=options)
    assert actions[:, 0].tolist() == [0] * 5 + [5] * 5 and latents.size == 0 and requests[1]["prompt"] == "pick"
    assert np.array_equal(array(requests[1]["images"]["cam_high"]), frames(6)[5].transpose(2, 0, 1))


def test_latents_from_elsewhere_are_spread_over_their_own_episode(tmp_path):
    first, second = np.arange(6, dtype=np.float32).reshape(1, 2, 3), torch.ones(3, dtype=torch.bfloat16)
    names = ["/old/other/episode_0.hdf5", "/old/data/episode_0.hdf5", "/old/data/episode_1.hdf5"]
    torch.save({"file_path": names, "encoded_action": [first * 9, first, second]}, tmp_path / "all.pt")
    (tmp_path / "copies").mkdir()
    for number, latents in enumerate((first, second.float().numpy())):
        with h5py.File(tmp_path / f"copies/episode_{number}.hdf5", "w") as file:
            file["action_embed"] = latents
    for checkpoint in ("all.pt", "copies"):
        (_, long), (_, short) = replay(tmp_path, tmp_path / checkpoint, loader="latents")
        assert long[:, 0].tolist() == [0] * 5 + [3] * 5 and np.array_equal(short, np.ones((5, 3)))


def test_a_file_of_latents_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"file_path": ["episode_0.hdf5"], "encoded_action": [Trap()]}, tmp_path / "all.pt")
    with pytest.raises(CheckpointError, match="not a dictionary of only"):
        replay(tmp_path, tmp_path / "all.pt", loader="latents")
    assert not (tmp_path / "ran").exists()
