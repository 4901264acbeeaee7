import subprocess
import sys

import pytest
import yaml

from worldeval import lineage, plugins
from worldeval.config import Config, load
from worldeval.errors import WorldEvalError
from worldeval.presets import PRESETS
from worldeval.store import key

LEAST = "data: [{path: data}]\npolicies: [{name: act, checkpoints: run, reference: 000010}]\n"


def loaded(folder, text):
    (folder / "worldeval.yaml").write_text(text, encoding="utf-8")
    return load(folder / "worldeval.yaml", Config)


def test_paths_are_relative_to_the_file_and_names_stay_as_typed(tmp_path):
    config = loaded(tmp_path, f"\ufeff{LEAST}train: {{learning_rate: 1e-5}}".replace("\n", "\r\n"))
    assert config.data[0].path == tmp_path / "data" and config.policies[0].reference == "000010"
    assert (config.train.learning_rate, config.preset, config.signal) == (1e-5, "mini", "action")


def test_other_weights_do_not_inherit_the_small_models_settings(tmp_path):
    config = loaded(tmp_path, LEAST + "model: {weights: Wan-AI/Wan2.1-I2V-14B-480P-Diffusers}")
    assert (config.clip.frames, config.generate.steps, config.model.precision) == (81, 50, "bf16")


@pytest.mark.parametrize(("train", "steps"), [("{}", 400), ("{epochs: 2}", None), ("{epochs: 2, steps: 7}", 7)])
def test_epochs_that_are_typed_win_over_a_presets_steps(tmp_path, train, steps):
    assert loaded(tmp_path, f"{LEAST}train: {train}").train.steps == steps


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("train: {step: 5}", "train.step"),
        ("seed: 1\nseed: 2", "seed is given twice"),
        ("clip: {frames: 12}", "multiple of 4"),
        ("preset: huge", "large, paper, mini"),
        ("train: {signals: [policy2vec]}", "must include it"),
        ("judge: [", "Cannot read"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, extra, cause):
    with pytest.raises(WorldEvalError, match=cause):
        loaded(tmp_path, LEAST + extra)


def test_the_light_commands_do_not_import_torch():
    modules = "worldeval.cli, worldeval.datasets.layouts, worldeval.datasets.lerobot, worldeval.stats.tables"
    script = f"import sys, {modules}; print(sorted({{'torch', 'prefect', 'mlflow'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize("preset", PRESETS)
def test_a_config_with_every_default_typed_out_has_the_same_keys(tmp_path, preset):
    path = tmp_path / "worldeval.yaml"
    path.write_text(f"preset: {preset}\ndata: [{{path: data}}]\npolicies: [{{name: act, checkpoints: run}}]")
    short = load(path, Config)
    (elsewhere := tmp_path / "other").mkdir()
    (elsewhere / "all.yaml").write_text(yaml.safe_dump(lineage.settings(short)))
    typed = load(elsewhere / "all.yaml", Config)
    keys = (
        key(each.train.identity(), each.generate.identity(), each.policies[0].identity()) for each in (short, typed)
    )
    assert typed == short and next(keys) == next(keys)


def test_the_source_of_a_class_is_found_however_its_package_was_installed(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [])
    (source,) = plugins.code("worldeval.testbed.policies:Policy", tmp_path)
    assert "class Policy" in source and not plugins.code("absent.module:Policy", tmp_path)


@pytest.mark.parametrize(("policies", "cause"), [("[{name: a b, checkpoints: run}]", "0.name"), ("[]", "at least 1")])
def test_one_fault_in_a_list_is_one_line(tmp_path, policies, cause):
    (tmp_path / "worldeval.yaml").write_text(f"data: [{{path: data}}]\npolicies: {policies}")
    with pytest.raises(WorldEvalError, match=cause) as raised:
        load(tmp_path / "worldeval.yaml", Config)
    assert len(str(raised.value).splitlines()) == 2
