import json
import shutil

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKLWan, FlowMatchEulerDiscreteScheduler, WanImageToVideoPipeline, WanTransformer3DModel
from peft import LoraConfig
from PIL import Image
from safetensors.torch import save_file

from worldeval.config import Config, GenerateConfig
from worldeval.errors import WorldEvalError
from worldeval.models import distilled, fp8, merging, wan
from worldeval.models.adapter import AdapterSpec, WorldModel
from worldeval.models.autoencoder import decode, encode_clips, to_pixels
from worldeval.models.encoders import ImageEncoder, StartEncoder, TextEncoder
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
            parameter.data.copy_(torch.empty(parameter.shape).normal_(std=0.3))  # the same on any device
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


def test_the_encoders_take_no_kernels_from_the_hub(tiny_wan):
    assert not any(each._model.use_kernels for each in (TextEncoder(tiny_wan, "fp32"), ImageEncoder(tiny_wan)))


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
    sketch = to_pixels(decode(vae, latents))
    sketch[..., 15:17, 15:17] = sketch[..., 40:] = -1
    plain, finished = (decode(vae, latents, each)[0, -1, 16].astype(int) for each in (None, sketch))
    assert finished[16].max() < 40 and np.array_equal(finished[44:], plain[44:])


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("frames", [1, 13])
def test_the_lean_vae_is_diffusers(tiny_wan, monkeypatch, frames, onednn):
    if not onednn:  # the convolution that a GPU takes
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    clips = np.random.default_rng(0).integers(256, size=(2, frames, 32, 48, 3), dtype=np.uint8)
    for weights in (MINI, tiny_wan):
        ours, theirs = wan.load_vae(weights), AutoencoderKLWan.from_pretrained(weights / "vae").to(wan.device())
        latents = encode_clips(theirs, clips)
        torch.testing.assert_close(encode_clips(ours, clips), latents, atol=1e-4, rtol=1e-4)
        np.testing.assert_allclose(decode(ours, latents), decode(theirs, latents), atol=1)


def drawn(weights, folder, precision="fp32", compile=False, **settings):
    """With the adapter that `sampler` left in the folder."""
    settings = GenerateConfig(steps=2, guidance=1, **settings)
    sample = Sampler(weights, precision, folder / "adapter", settings, folder / "negative", compile)
    return sample(scene(weights, IMAGES[:1]), [("action", ACTIONS[0])], [0]).astype(int)


def test_compiled_blocks_draw_the_same_video_from_one_graph(tiny_wan, tmp_path):
    sampler(tiny_wan, tmp_path, trained=True)
    torch.compiler.reset()
    (counts := torch._dynamo.utils.counters["stats"]).clear()
    np.testing.assert_allclose(drawn(tiny_wan, tmp_path, compile=True), drawn(tiny_wan, tmp_path), atol=1)
    assert counts["unique_graphs"] == 1


def test_a_lora_saved_by_diffusers_is_merged_with_its_alpha_and_joins_the_adapter(tiny_wan, tmp_path):
    theirs, ours = (wan.load_transformer(tiny_wan, "fp32") for _ in range(2))
    theirs.add_adapter(LoraConfig(r=2, lora_alpha=6, target_modules=["to_q", "proj"], init_lora_weights=False))
    theirs.save_lora_adapter(tmp_path, weight_name="lora.safetensors")
    theirs.fuse_lora()
    theirs.unload_lora()
    distilled.merge(ours, lora := tmp_path / "lora.safetensors")
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())

    merged = shutil.copytree(tiny_wan, tmp_path / "merged")
    theirs.save_pretrained(merged / "transformer")
    sampler(tiny_wan, tmp_path, trained=True)
    both = drawn(tiny_wan, tmp_path, lora=lora)
    np.testing.assert_allclose(both, drawn(merged, tmp_path), atol=1)
    assert np.abs(both - drawn(tiny_wan, tmp_path)).max() > 3


def test_every_tensor_of_a_lora_in_wans_own_names_is_applied(tiny_wan, tmp_path):
    transformer = wan.load_transformer(tiny_wan, "fp32")
    expected = {name: each.cpu().clone() for name, each in transformer.state_dict().items()}
    down, up = torch.randn(2, 24), torch.randn(24, 2)
    tensors = {"blocks.1.cross_attn.o.lora_down.weight": down, "blocks.1.cross_attn.o.lora_up.weight": up}
    tensors["blocks.1.cross_attn.o.alpha"] = torch.tensor(1.0)
    expected["blocks.1.attn2.to_out.0.weight"] += up @ down / 2
    for theirs, ours in {
        "blocks.0.ffn.0.diff_b": "blocks.0.ffn.net.0.proj.bias",
        "blocks.0.norm3.diff": "blocks.0.norm2.weight",
        "blocks.0.cross_attn.norm_k_img.diff": "blocks.0.attn2.norm_added_k.weight",
        "blocks.0.diff_m": "blocks.0.scale_shift_table",
        "head.modulation.diff": "scale_shift_table",
        "patch_embedding.diff": "patch_embedding.weight",
    }.items():
        tensors[theirs] = torch.randn(expected[ours].shape)
        expected[ours] += tensors[theirs]
    save_file({f"diffusion_model.{name}": each for name, each in tensors.items()}, tmp_path / "lora")
    distilled.merge(transformer, tmp_path / "lora")
    torch.testing.assert_close(transformer.cpu().state_dict(), expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"not safetensors", "header"),
        ({}, "empty"),
        ({"blocks.0.attn1.to_q.lora_A.weight": (2, 24)}, "only half"),
        ({"blocks.0.attn1.to_q.lora_B.weight": (24, 2)}, "no part of a LoRA"),
        ({"blocks.0.self_attn.q.lora_A.weight": (2, 24), "blocks.0.self_attn.q.lora_B.weight": (1, 2)}, "not .24, 24"),
        ({"blocks.2.self_attn.q.diff_b": (24,)}, "has no blocks.2.attn1.to_q.bias"),
    ],
)
def test_a_lora_that_does_not_fit_is_refused(tiny_wan, tmp_path, content, cause):
    if isinstance(content, dict):
        save_file({name: torch.ones(shape) for name, shape in content.items()}, tmp_path / "lora")
    elif content:
        (tmp_path / "lora").write_bytes(content)
    with pytest.raises(WorldEvalError, match=f"generate.lora is .*{cause}"):
        distilled.merge(wan.load_transformer(tiny_wan, "fp32"), tmp_path / "lora")


@pytest.mark.parametrize(
    ("installed", "card", "cause"),
    [(False, (9, 0), r"\.\[fp8\]"), (True, None, "a GPU"), (True, (8, 0), "8.9"), (True, (9, 0), "bf16")],
)
def test_fp8_names_what_it_lacks(tmp_path, monkeypatch, installed, card, cause):
    monkeypatch.setattr(fp8, "find_spec", lambda name: installed)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(card))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: card)
    with pytest.raises(WorldEvalError, match=cause):
        drawn(MINI, tmp_path, fp8=True)


def test_fp8_changes_a_video_a_little(tmp_path):
    try:
        fp8.require("bf16")
    except WorldEvalError as error:
        pytest.skip(str(error))
    sampler(MINI, tmp_path)
    assert 0 < np.abs(drawn(MINI, tmp_path, "bf16", fp8=True) - drawn(MINI, tmp_path, "bf16")).mean() < 5


def test_merging_in_bf16_keeps_a_change_far_smaller_than_its_rounding():
    weight = torch.randn(512, 512, generator=torch.Generator().manual_seed(0)).to(wan.device(), torch.bfloat16)
    change = 5e-4 * weight.float().sign().roll(1, 0) * weight.float().abs()
    assert torch.equal((weight + change).bfloat16(), weight)
    merged, again = weight.clone(), weight.clone()
    for each in (merged, again):
        merging.add([(each, change)])
    kept = ((merged.float() - weight) * change).sum() / change.square().sum()
    assert kept.item() == pytest.approx(1, abs=0.03) and torch.equal(merged, again)
    assert ((merged.float() - weight).abs() <= weight.abs() / 128).all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="the VAE is in fp16, and compiled, only on a GPU")
def test_the_compiled_vae_in_fp16_is_diffusers_in_fp32():
    clips = np.stack([np.roll(IMAGES.repeat(4, 1).repeat(4, 2)[:, :64, :64], shift, 1) for shift in range(17)], 1)
    ours, theirs = wan.load_vae(MINI, "bf16", None), AutoencoderKLWan.from_pretrained(MINI / "vae").to(wan.device())
    latents = encode_clips(theirs, clips)
    assert ours.dtype == torch.float16 and (encode_clips(ours, clips) - latents).norm() < 0.005 * latents.norm()
    assert np.abs(decode(ours, latents).astype(int) - decode(theirs, latents)).mean() < 0.25
