import json

import numpy as np
import pytest
import torch
from diffusers import FlowMatchEulerDiscreteScheduler, WanImageToVideoPipeline, WanTransformer3DModel
from PIL import Image

from worldeval.config import Config, GenerateConfig
from worldeval.models import wan
from worldeval.models.adapter import AdapterSpec, WorldModel
from worldeval.models.autoencoder import decode, encode_clips, to_pixels
from worldeval.models.encoders import StartEncoder, TextEncoder
from worldeval.models.guide import Guide
from worldeval.models.inputs import noise_like, write_tensors
from worldeval.models.points import Points
from worldeval.models.sampler import Sampler
from worldeval.models.signals import fit_actions
from worldeval.models.sketch import Sketcher
from worldeval.models.weights import MINI

FRAMES = 9
IMAGES = np.random.default_rng(0).integers(256, size=(3, 32, 48, 3), dtype=np.uint8)
ACTIONS = np.random.default_rng(1).normal(size=(3, 1, 2)) + np.linspace(0, 1, FRAMES)[:, None]


def sampler(weights, folder, wiring="frames", trained=False, **settings):
    sketcher = Sketcher(Points(2, 2), 16, 24).to(wan.device()) if wiring == "frames" else None
    spec, guide = (
        AdapterSpec(wiring=wiring, rank=4, lora_alpha=8),
        Guide({"action": fit_actions(ACTIONS)}, sketcher, wan.load_vae(weights)),
    )
    model = WorldModel(wan.load_transformer(weights, "fp32"), spec, guide).to(wan.device())
    for name, parameter in model.trained().items():
        if trained or name.startswith(("wiring", "reliance")):
            torch.nn.init.normal_(parameter, std=0.3)
    if sketcher:  # as it starts, it paints next to nothing
        sketcher.patch.weight.data *= 100
    model.save(folder / "adapter")
    write_tensors(folder / "negative", {"text": TextEncoder(weights, "fp32")("blur")})
    return model, Sampler(weights, "fp32", folder / "adapter", GenerateConfig(**settings), folder / "negative")


def scene(weights, images):
    text = TextEncoder(weights, "fp32")("place the cup").expand(len(images), -1, -1)
    return StartEncoder(weights, "fp32", wan.load_vae(weights))(images, FRAMES) | {"text": text}


def test_with_no_signal_the_sampler_is_the_stock_pipeline(tiny_wan, tmp_path):
    _, sample = sampler(tiny_wan, tmp_path, steps=4, guidance=5)
    given = scene(tiny_wan, IMAGES[:1])
    ours = sample(given, [None], [7])

    class PapersSchedule(FlowMatchEulerDiscreteScheduler):
        def set_timesteps(self, steps, device):
            super().set_timesteps(sigmas=np.linspace(1, 0, steps + 1)[:-1].tolist(), device=device)

    stock = WanImageToVideoPipeline.from_pretrained(tiny_wan, scheduler=PapersSchedule(shift=5)).to(wan.device())
    assert stock.transformer.config.image_dim and stock.image_encoder
    sizes = {"height": 32, "width": 48, "num_frames": FRAMES, "num_inference_steps": 4}
    noise = noise_like(given["start"], [7])
    theirs = stock(Image.fromarray(IMAGES[0]), "place the cup", "blur", guidance_scale=5, latents=noise, **sizes).frames
    assert ours.std() > 10
    np.testing.assert_allclose(ours, theirs * 255, atol=0.6)


@pytest.mark.parametrize("wiring", ["frames", "text"])
def test_a_video_depends_on_its_signal_and_not_on_its_batch(tiny_wan, tmp_path, wiring):
    _, sample = sampler(tiny_wan, tmp_path, wiring, steps=2, guidance=1)
    signals = [("action", ACTIONS[0]), None, ("action", ACTIONS[2])]
    together = sample(scene(tiny_wan, IMAGES), signals, [1, 2, 3])
    alone, other = (sample(scene(tiny_wan, IMAGES[2:]), [signals[row]], [3])[0] for row in (2, 0))
    np.testing.assert_allclose(together[2], alone, atol=1)
    assert np.abs(other.astype(int) - alone).max() > 3


def test_a_saved_adapter_predicts_what_it_did_before(tiny_wan, tmp_path):
    model, sample = sampler(tiny_wan, tmp_path, trained=True)
    given = scene(tiny_wan, IMAGES[:1])
    inputs = noise_like(given["start"], [0]), torch.tensor([0.7], device=wan.device()), given
    after, before = (each(*inputs, each.guide([("action", ACTIONS[0])], given)) for each in (sample.model, model))
    torch.testing.assert_close(after, before, atol=1e-3, rtol=1e-3)


def test_wan_mini_is_small_and_the_stock_pipeline_runs_it():
    assert sum(file.stat().st_size for file in MINI.rglob("*")) <= 15e6
    stock = WanImageToVideoPipeline.from_pretrained(MINI)
    sizes = {"height": 64, "width": 64, "num_frames": 13, "num_inference_steps": 2}
    assert stock(Image.new("RGB", (64, 64)), "place the cup", **sizes).frames.shape == (1, 13, 64, 64, 3)


def test_the_paper_preset_has_the_papers_lora_at_14b(shared):
    least = {"root": ".", "data": [{"path": "."}], "policies": [{"name": "pi0", "checkpoints": "."}]}
    config = Config.model_validate(least | {"preset": "paper"})
    shape = json.loads((shared / "wan_configs.json").read_text())[config.model.weights]["transformer"]
    spec = AdapterSpec(**config.train.model_dump(include={"wiring", "rank", "lora_alpha"}))
    guide = Guide({"policy2vec/pi0": fit_actions([np.ones((80, 1024))])}, None)
    with torch.device("meta"):
        trained = WorldModel(WanTransformer3DModel.from_config(shape), spec, guide).trained()
    sizes = {name: parameter.numel() for name, parameter in trained.items()}
    assert sum(size for name, size in sizes.items() if "lora" in name) == 76_677_120
    assert sum(size for name, size in sizes.items() if "lora" not in name) == 1025 * 5120 + 5121 * 5120 + 1


def test_a_sketch_lends_its_detail_only_where_the_picture_agrees_with_it():
    vae, clip = wan.load_vae(MINI), np.full((1, 5, 32, 64, 3), 200, np.uint8)
    latents = encode_clips(vae, clip)
    sketch = to_pixels(decode(vae, latents)).to(wan.device())
    sketch[..., 15:17, 15:17] = sketch[..., 40:] = -1
    plain, finished = (decode(vae, latents, each)[0, -1, 16].astype(int) for each in (None, sketch))
    assert finished[16].max() < 40 and np.array_equal(finished[44:], plain[44:])
