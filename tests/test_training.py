"""Real DeepSpeed, under torchrun."""

import socket
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from worldeval.config import TrainConfig
from worldeval.errors import WorldEvalError
from worldeval.models import guide, wan
from worldeval.models.adapter import WorldModel
from worldeval.models.feed import feed
from worldeval.models.inputs import read_batch, write_tensors
from worldeval.models.job import Job, TrainingClip
from worldeval.models.launch import launch
from worldeval.store import read_json, write_arrays

SETTINGS = {"steps": 6, "batch_size": 4, "micro_batch_size": 4, "learning_rate": 1e-3, "rank": 4, "ranks": 1}


@pytest.fixture(scope="module")
def job(tiny_wan, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("training"), np.random.default_rng(0)
    torch.manual_seed(0)
    shapes = {"video": (16, 2, 4, 4), "start": (16, 2, 4, 4), "image": (17, 8), "text": (512, 32)}
    clips = []
    for number in range(6):
        encodings, signals = folder / f"clip{number}", folder / f"signals{number}"
        frames = torch.randint(256, (5, 32, 32, 3), dtype=torch.uint8)
        pictures = {"frames": frames, "frame": frames[0].clone()}
        write_tensors(encodings, {name: torch.randn(shape) for name, shape in shapes.items()} | pictures)
        write_arrays(
            signals,
            {
                "action": rng.normal(size=(1, 5, 2)),
                "policy2vec": rng.normal(size=(1, 5, 5)),
                "checkpoint": np.array([number % 2]),
            },
        )
        clips.append(
            TrainingClip(encodings=[encodings], signals={"action": signals, "policy2vec/a": signals}, window=0)
        )

    projections = ["action", "policy2vec/a"]
    guide.fit(clips, projections, 3, range(3), 0, folder / "saved").save(folder / "guide")

    def make(name, precision="fp32", **settings):
        return Job(
            weights=tiny_wan,
            precision=precision,
            settings=TrainConfig(**SETTINGS | settings),
            seed=0,
            clips=clips,
            projections=projections,
            guide=folder / "guide",
            resume=folder / f"{name}-resume",
            output=folder / name,
        )

    return make


@pytest.fixture(scope="module")
def one_rank(job):
    plain = job("one", gradient_checkpointing=False)
    list(launch(plain))
    return plain.output


def assert_same(adapter, expected):
    ours, theirs = (load_file(folder / "weights.safetensors") for folder in (adapter, expected))
    assert all(tensor.abs().max() > 1e-4 for tensor in theirs.values()), "a part of the adapter did not train"
    torch.testing.assert_close(ours, theirs, atol=5e-5, rtol=0)
    assert read_json(adapter / "losses.json") == pytest.approx(read_json(expected / "losses.json"), rel=1e-5)


@pytest.mark.parametrize("stage", [2, 3])
def test_two_ranks_give_one_ranks_adapter_even_when_stopped_and_resumed(job, one_rank, tiny_wan, stage):
    ranks = 1 if torch.cuda.device_count() == 1 else 2  # two cannot share a GPU
    sharded = job(f"zero{stage}", ranks=ranks, zero_stage=stage, micro_batch_size=1, save_every=2)
    sharded.resume.mkdir()
    (obstacle := sharded.resume / "step0").touch()  # fails the tidying after the first save, and so stops the job there
    with pytest.raises(WorldEvalError, match="resumes from the last save"):
        list(launch(sharded))
    obstacle.unlink()
    assert not sharded.output.exists() and list(launch(sharded)) == [3, 4, 5, 6]
    assert_same(sharded.output, one_rank)
    reloaded = WorldModel.load(wan.load_transformer(tiny_wan, "fp32"), wan.load_vae(tiny_wan), sharded.output)
    assert sorted(reloaded.guide.normalisers) == sharded.projections


def test_a_clip_is_sketched_once_and_later_epochs_get_the_same_sketch(job, tiny_wan):
    fed, vae, encoded = job("fed", steps=12, batch_size=2, signal_dropout=0.2), wan.load_vae(tiny_wan), []
    vae.quant_conv.register_forward_hook(lambda module, inputs, output: encoded.append(len(output)))
    steps = list(feed(fed, fitted := guide.Guide.load(fed.guide, vae), 0, slice(None), 2))
    told = [(each.clip.encodings[0], each.projection) for n in range(12) for each in fed.draws(n) if each.projection]
    assert len(steps) == 12 and sum(encoded) == len(set(told)) < len(told) < 24
    for step, (batch,) in enumerate(steps):
        signals = [each.projection and (each.projection, each.clip.signal(each.projection)) for each in fed.draws(step)]
        torch.testing.assert_close(batch.guidance[:2], fitted(signals, batch.scene)[:2])


def test_bf16_trains_and_loads(job, one_rank, tiny_wan):
    half = job("bf16", "bf16")
    list(launch(half))
    assert read_json(half.output / "losses.json") == pytest.approx(read_json(one_rank / "losses.json"), rel=0.03)
    model = WorldModel.load(wan.load_transformer(tiny_wan, "bf16"), wan.load_vae(tiny_wan), half.output)
    scene = read_batch([half.clips[0].encodings])
    guidance = model.guide([("action", half.clips[0].signal("action"))], scene)
    assert model(scene["video"], torch.ones(1, device=wan.device()), scene, guidance).isfinite().all()


TWO_MACHINES = """
for node in 0 1; do
  "$0" -m torch.distributed.run --nnodes=2 --node-rank=$node --master-addr=127.0.0.1 --master-port=$PORT -m "$@" &
done
wait
"""
DEEPSPEED = str(Path(sys.executable).with_name("deepspeed")), "--master_port=$PORT", "--no_local_rank"


@pytest.mark.parametrize(
    "launcher", [("sh", "-c", TWO_MACHINES, sys.executable), (*DEEPSPEED, "--num_gpus=2", "--module")]
)
def test_ranks_from_torchs_or_deepspeeds_launcher_give_the_same_adapter(job, one_rank, launcher, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        monkeypatch.setenv("PORT", str(probe.getsockname()[1]))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # both machines are this one
    spread = job(f"launched{len(launcher)}", ranks=2, launcher=launcher)
    assert list(launch(spread)) == [1, 2, 3, 4, 5, 6]
    assert_same(spread.output, one_rank)
