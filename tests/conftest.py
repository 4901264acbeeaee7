import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml
from judge_stand_in import StandIn
from webhook_stand_in import Webhook

from worldeval import quick

quick.begin()

# Before Prefect or MLflow loads: the tests must not reach a developer's own servers.
for name in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI", "GEMINI_API_KEY", "GOOGLE_API_KEY", "RAY_ADDRESS"):
    os.environ.pop(name, None)
for name in ("WORLDEVAL_WEBHOOK_URL", "WORLDEVAL_REPORTS_URL"):
    os.environ.pop(name, None)
PREFECT_HOME = tempfile.TemporaryDirectory()
os.environ["PREFECT_HOME"] = PREFECT_HOME.name
os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # or a GPU's fp32 convolutions are too rough for the comparisons

ROOT = Path(__file__).parents[1]
os.environ["PYTHONPATH"] = str(ROOT / "tests")  # for the stand-ins that configs name as module:Class


def pytest_sessionstart():
    """As the command does, or every search for garbage goes through all the libraries."""
    quick.imported("worldeval.flows.evaluate")


@pytest.fixture(scope="session")
def shared():
    if not (folder := ROOT.parent / "shared").exists():
        pytest.skip("the samples and tables in ../shared are absent")
    return folder


@pytest.fixture
def droid(shared, tmp_path):
    """A copy that may be written to."""
    copy = shutil.copytree(shared / "samples/droid_lerobot_v3", tmp_path / "droid", copy_function=shutil.copyfile)
    for folder in (copy, *copy.rglob("*/")):
        folder.chmod(0o755)
    return copy


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "stand-in")
    with StandIn() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("worldeval"), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="session")
def testbed(tmp_path_factory):
    """A small testbed project with settings for a short run. Copy it before running it."""
    from worldeval.testbed import project

    root = tmp_path_factory.mktemp("testbed")
    config = project.build(root, 0, {"scenes": 3, "demonstrations": 4, "attempts": 8}, pool_episodes=2)
    short = {
        "train": {"steps": 60, "sketch_steps": 200},
        "generate": {"steps": 1},
        "judge": {"steps": 20},
        "score": {"real_results": "real.csv", "features": "own:Colours"},
    }
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | short))
    return root


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A trusted project with its adapter pinned, and nothing evaluated. `trusted.copy` gives one that may be run."""
    import trusted

    from worldeval.flows.train import train

    train.fn(config := trusted.build(tmp_path_factory.mktemp("trained") / "lab"))
    return config.parent


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A small project that has been evaluated. `small.copy` gives one that may be changed."""
    import small

    from worldeval.flows.evaluate import evaluate

    evaluate.fn(config := small.build(tmp_path_factory.mktemp("finished") / "lab"))
    return config.parent


@pytest.fixture
def webhook(monkeypatch):
    with Webhook() as server:
        monkeypatch.setenv("WORLDEVAL_WEBHOOK_URL", server.url)
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def tiny_wan(tmp_path_factory):
    """A pipeline of random weights with every part that the 14B has, the CLIP image branch included."""
    import torch
    from diffusers import AutoencoderKLWan, WanImageToVideoPipeline, WanTransformer3DModel
    from transformers import CLIPImageProcessor, CLIPVisionConfig, CLIPVisionModel

    from worldeval.models.weights import MINI

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("tiny_wan")
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2}
    pipeline = WanImageToVideoPipeline.from_pretrained(
        MINI,
        vae=AutoencoderKLWan(base_dim=4, dim_mult=[1, 1, 1, 1], num_res_blocks=1),
        image_encoder=CLIPVisionModel(CLIPVisionConfig(image_size=16, patch_size=4, **sizes)),
        image_processor=CLIPImageProcessor(size=16, crop_size=16),
        transformer=WanTransformer3DModel(
            num_attention_heads=2,
            attention_head_dim=12,
            in_channels=36,
            text_dim=32,
            freq_dim=16,
            ffn_dim=32,
            num_layers=2,
            image_dim=8,
            added_kv_proj_dim=24,
        ),
    )
    pipeline.save_pretrained(folder)
    return folder
