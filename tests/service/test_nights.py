"""Nights, the gate and the store, on a trusted project and with no server."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import h5py
import pytest
import torch
import trusted
import yaml
from mlflow import MlflowClient
from servers import until
from trusted import change, decisions, of_task, plan, save

from worldeval.config import Config, load
from worldeval.errors import WorldEvalError
from worldeval.flows.evaluate import evaluate
from worldeval.flows.gate import gate
from worldeval.flows.nightly import nightly
from worldeval.flows.train import train
from worldeval.models import gpus
from worldeval.models.sampler import Sampler
from worldeval.report import words
from worldeval.store import read_json
from worldeval.tasks.adapter import find_adapter
from worldeval.tasks.ingest import ingest
from worldeval.tasks.run import Run
from worldeval.testbed.record import write_episode

FLAKY = """
import os, own
from worldeval.records import Verdict

class Judge(own.Yellow):
    def __call__(self, questions):
        down = Verdict("unscored", "down", "own")
        return (down if os.environ.get("JUDGE_DOWN") else each for each in super().__call__(questions))
"""


def night(root):
    results = nightly.fn(root / "worldeval.yaml")
    return results and read_json(results / "summary.json")


def computed(summary):
    return {name: each["computed"] for name, each in summary["work"].items() if each["computed"]}


@pytest.fixture(scope="module")
def reigned(trained, tmp_path_factory):
    root = trusted.copy(trained, tmp_path_factory.mktemp("nights"))
    assert decisions(night(root)) == {"act/100": "hold", "act/200": "promote"}
    return root


@pytest.fixture
def root(reigned, tmp_path):
    """After its first night."""
    return shutil.copytree(reigned, tmp_path / "lab", symlinks=True)


def test_new_checkpoints_alone_are_drawn_and_each_gets_one_decision(root, webhook):
    save(root / "run/300", 0)
    save(root / "run/400", 0.99)
    save(root / "run/500", 0, "nan")
    summary = night(root)
    assert decisions(summary) == {"act/300": "promote", "act/400": "hold", "act/500": "unsafe"}
    assert summary["work"]["generate"] == {"computed": 40, "cached": 40} and "train" not in computed(summary)
    (text,) = webhook.texts
    assert "act/300 is promoted in place of act/200" in text and "act/500: unsafe" in text
    shutil.rmtree(root / "run/100")
    assert night(root) is None and len(webhook.texts) == 1


def test_a_night_with_nothing_new_imports_no_model(root):
    night(root)  # the copy's files have new times
    code = "import sys, pathlib; from worldeval.flows.nightly import nightly\n"
    code += "print(nightly.fn(pathlib.Path('worldeval.yaml')), {'torch', 'diffusers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "None set()\n"


@pytest.mark.parametrize("fate", ["deleted", "overwritten", "unlisted"])
def test_the_champion_is_defended_after_its_files_have_gone(root, fate):
    if fate == "unlisted":
        (policy,) = yaml.safe_load((root / "worldeval.yaml").read_text())["policies"]
        change(root, policies=[policy | {"name": "next"}])
    shutil.rmtree(root / "run")
    save(root / ("run/200" if fate == "overwritten" else "run/300"), 0.99)
    change(root, seed=1)  # so that it must be drawn again
    summary, champion = night(root), "act/200" + "-champion" * (fate == "overwritten")
    assert summary["promotion"]["champion"] == champion and list(decisions(summary).values()) == ["hold"]
    assert summary["work"]["generate"] == {"computed": 40, "cached": 0}


def test_the_config_names_a_champion_until_another_is_promoted(root):
    change(root, nightly={"champion": "100"})
    assert night(root)["promotion"] == {
        "champion_before": "act/100",
        "champion": "act/100",
        "decisions": [],
        "gate": False,
    }
    save(root / "run/300", 0)
    assert night(root)["promotion"]["champion"] == "act/300"
    save(root / "run/400", 0.99)
    assert night(root)["promotion"]["champion_before"] == "act/300"


def test_a_rollback_outlasts_a_new_basis_and_the_gate(root):
    save(root / "run/300", 0)
    assert night(root)["promotion"]["champion"] == "act/300"
    shutil.copy(root / "worldeval.yaml", root / "ci.yaml")
    change(root, nightly={"champion": "200"})
    night(root)
    ledger = (root / ".worldeval/ledger.json").read_text()
    passed = read_json(gate.fn(root / "ci.yaml", ["300"]) / "summary.json")
    assert (
        "act/300 passes the gate" in words.headline(passed) and (root / ".worldeval/ledger.json").read_text() == ledger
    )
    change(root, seed=1)
    assert night(root)["promotion"]["champion"] == "act/200"


def test_the_champion_keeps_its_own_settings_when_a_new_run_takes_its_name(root):
    (policy,) = yaml.safe_load((root / "worldeval.yaml").read_text())["policies"]
    shutil.rmtree(root / "run")
    save(root / "run/100", 0.6001)
    change(root, policies=[policy | {"options": {"api_key": "other"}}])
    summary = night(root)
    assert summary["promotion"]["champion"] == "act-champion/200"
    assert summary["work"]["generate"] == {"computed": 20, "cached": 20}


@pytest.mark.parametrize(("name", "cause"), [("200", "wants act/200 with the hash"), ("300", "changed during the run")])
def test_a_checkpoint_that_is_overwritten_while_a_night_waits_is_not_announced(root, monkeypatch, name, cause):
    save(root / "run/300", 0)
    monkeypatch.setattr(gpus, "identities", lambda: save(root / "run" / name, 0.001 + (name == "200")) or [])
    before = (root / "results/latest").resolve()
    with pytest.raises(WorldEvalError, match=cause):
        night(root)
    assert (root / "results/latest").resolve() == before


def test_the_gate_is_not_passed_by_the_champion_in_place_of_another(root):
    (policy,) = yaml.safe_load((root / "worldeval.yaml").read_text())["policies"]
    save(root / "other/10", 0.99)
    config = change(root, policies=[policy, policy | {"name": "dp", "checkpoints": "other"}])
    assert decisions(read_json(gate.fn(config) / "summary.json")) == {"dp/10": "hold"}
    (root / "other/20").mkdir()
    with pytest.raises(WorldEvalError, match="dp/20, is not finished"):
        gate.fn(config)


def test_a_new_judge_draws_nothing_again_and_its_outage_promotes_nothing(root, monkeypatch):
    before = read_json(root / "results/latest/summary.json")
    (root / "flaky.py").write_text(FLAKY)
    monkeypatch.syspath_prepend(root)
    change(root, judge={"name": "flaky:Judge"})
    judged = night(root)
    assert judged["basis"] != before["basis"] and not {"generate", "train"} & computed(judged).keys()
    assert decisions(judged) == {"act/100": "hold"}

    save(root / "run/300", 0)
    monkeypatch.setenv("JUDGE_DOWN", "1")
    assert decisions(night(root)) == {"act/300": "inconclusive"}
    monkeypatch.delenv("JUDGE_DOWN")
    mended = night(root)
    assert decisions(mended) == {"act/300": "promote"} and mended["basis"] == judged["basis"]
    assert "generate" not in computed(mended) and night(root) is None


def test_a_checkpoint_that_never_runs_is_tried_on_three_nights(root):
    save(root / "run/300", 0, "raises")
    assert [each and decisions(each) for each in map(night, [root] * 4)] == [{"act/300": "inconclusive"}] * 3 + [None]


def test_new_data_starts_no_fine_tune_and_a_new_scene_alone_is_drawn(root):
    before = read_json(root / "results/latest/summary.json")
    for start in of_task("more", 5):
        write_episode(root / "rollouts/more", start, plan(start, 0.5))
    summary = night(root)
    assert summary["basis"] == before["basis"] and not {"generate", "train"} & computed(summary).keys()
    write_episode(root / "scenes", start := of_task("scenes", 21)[-1], plan(start, 0))
    summary = night(root)
    assert summary["basis"] != before["basis"] and summary["work"]["generate"] == {"computed": 2, "cached": 40}


def test_what_the_pinned_adapter_was_taught_is_never_a_scene_or_a_check(root):
    for start in of_task("operator", 40):
        write_episode(root / "operator", start, plan(start, 0))
    data = [{"path": "operator", "use": "training"}, {"path": "rollouts", "use": "training"}]
    short = {"steps": 1, "sketch_steps": 1, "signals": ["action"]}
    train.fn(change(root, data=[{"path": "scenes", "use": "scenes"}, *data], train=short))
    run = Run(load(change(root, data=[{"path": "scenes"}, {"path": "operator"}, data[1]]), Config, adapter="pinned"))
    pinned = find_adapter(run, False)
    unaware, aware = ingest(run), ingest(run, pinned)
    for file in root.glob("operator/*/*.hdf5"):  # which changes its hash
        with h5py.File(file, "a") as episode:
            episode.attrs["reviewed"] = True
    assert [each.name for each in ingest(run, pinned).scenes] == [each.name for each in aware.scenes]
    assert pinned.version == 2 and {each.digest for each in unaware.scenes} & pinned.lesson.episodes
    assert (
        len(aware.scenes) == 20 and not {each.digest for each in aware.scenes + aware.checks} & pinned.lesson.episodes
    )


def test_another_adapter_is_used_only_once_it_is_pinned(root):
    before = read_json(root / "results/latest/summary.json")
    train.fn(config := change(root, train={"steps": 1, "sketch_steps": 1, "signals": ["action"]}), pin=False)
    save(root / "run/300", 0.99)
    assert night(root)["adapter"] == before["adapter"]
    train.fn(config)
    summary = night(root)
    assert summary["adapter_version"] == 2 and summary["basis"] != before["basis"]
    assert summary["trust"]["verdict"] == "untrusted" and summary["promotion"]["champion"] == "act/200"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"adapter": "other"}, "has no adapter 'other', and this run starts no fine-tune"),
        ({"clip": {"height": 32}}, "trained with clip.height at 64"),
        ({"model": {"precision": "bf16"}}, "trained for another model"),
        ({"mode": "closed_loop"}, "trained for `mode: replay`"),
        ({"signal": "onehot", "train": {"signals": ["onehot"]}}, "trained without the signal onehot"),
        ({"nightly": {"champion": "*00"}}, "fits both act/100 and act/200"),
        ({"select": {"tasks": ["fold"]}}, "select.tasks names 'fold'"),
    ],
)
def test_a_night_that_does_not_fit_its_adapter_stops_and_trains_nothing(root, settings, cause):
    with pytest.raises(WorldEvalError, match=cause):
        nightly.fn(change(root, **settings))
    assert len(list(root.glob(".worldeval/store/adapters/*/*"))) == 1


def test_a_webhook_that_fails_loses_no_decision_and_shows_no_address(root, webhook):
    save(root / "run/<!channel>", 0)
    webhook.status = 500
    with pytest.raises(WorldEvalError, match="status 500") as raised:
        night(root)
    assert "s3cret" not in str(raised.value) and "&lt;!channel&gt;" in webhook.texts[0] and "<" not in webhook.texts[0]
    assert read_json(root / ".worldeval/ledger.json")["champion"]["name"] == "<!channel>"


def test_the_gate_draws_only_its_checkpoint_and_promotes_nothing(root, cli):
    for name, misses, fault in (("300", 0, None), ("400", 0.59, None), ("500", 0, "nan"), ("600", 0.99, None)):
        save(root / "run" / name, misses, fault)
    done = cli("gate", root / "worldeval.yaml", "--json")
    assert (done.returncode, [each["checkpoint"] for each in json.loads(done.stdout)["decisions"]]) == (3, ["act/600"])
    assert read_json(root / "results/latest/summary.json")["work"]["generate"] == {"computed": 20, "cached": 20}
    assert cli("gate", root / "worldeval.yaml", "300").returncode == 0
    for name, decision in {"200": "promote", "400": "inconclusive", "500": "unsafe"}.items():
        assert decisions(read_json(gate.fn(root / "worldeval.yaml", [name]) / "summary.json")) == {
            f"act/{name}": decision
        }
    assert read_json(root / ".worldeval/ledger.json")["champion"]["name"] == "200"


def test_a_part_is_ranked_with_the_same_videos(root):
    summary = read_json(evaluate.fn(root / "worldeval.yaml", checkpoints=["200"], rollouts=12) / "summary.json")
    assert [(each["checkpoint"], each["trials"]) for each in summary["scores"]] == [("200", 12)]
    assert computed(summary) == {"score": 1}


def test_pruning_frees_what_only_old_results_need_and_the_kept_run_computes_nothing(root, cli):
    config = change(root, seed=1)
    (root / "results/latest").resolve().rename(root / "results/release")
    night(root)
    (stray := next(root.glob(".worldeval/store/videos/*")) / ".half.mp4").write_bytes(b"0" * 9)
    before = set(root.glob(".worldeval/store/*/*/*"))
    shown = json.loads(cli("store", config, "--keep", 1, "--json").stdout)
    assert set(root.glob(".worldeval/store/*/*/*")) == before and len(shown["unneeded_results"]) == 1
    assert json.loads(cli("store", config, "--json").stdout)["kinds"]["videos"]["unneeded_bytes"] == 9
    size = sum(each.stat().st_size for each in root.glob(".worldeval/store/videos/*/*"))
    assert "videos" in cli("store", config, "--keep", 1, "--prune").stdout
    left = sum(each.stat().st_size for each in root.glob(".worldeval/store/videos/*/*"))
    assert size - left == shown["kinds"]["videos"]["unneeded_bytes"] > size / 3 and not stray.exists()
    assert len(list(root.glob("results/*"))) == 2  # with `latest`
    assert not computed(read_json(evaluate.fn(config, adapter="pinned") / "summary.json"))


def test_runs_of_any_project_take_turns_on_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(gpus, "LOCKS", tmp_path / "locks")
    entered = {name: threading.Event() for name in ("shared", "other")}

    def use(name, cards):
        monkeypatch.setattr(gpus, "identities", lambda: cards)
        with gpus.exclusive():
            entered[name].set()

    monkeypatch.setattr(gpus, "identities", lambda: ["a", "b"])
    with gpus.exclusive():
        use("other", ["c"])
        threading.Thread(target=use, args=("shared", ["c", "b"])).start()
        assert entered["other"].is_set() and not entered["shared"].wait(1)
    assert entered["shared"].wait(30)


def test_stopping_early_gives_the_same_decisions_for_fewer_videos_and_can_be_repeated(root, tmp_path):
    for name, misses in {"300": 0, "400": 0.99, "500": 0.98}.items():
        save(root / "run" / name, misses)
    early = shutil.copytree(root, tmp_path / "early/lab", symlinks=True)
    change(early, nightly={"stop_early": True})
    whole, stopped = night(root), night(early)
    assert decisions(stopped) == decisions(whole) and decisions(whole)["act/300"] == "promote"
    assert computed(stopped)["generate"] < computed(whole)["generate"]
    assert min(each["trials"] for each in stopped["scores"]) == 10
    client = MlflowClient(f"sqlite:///{early}/.worldeval/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("lab").experiment_id], f"run_name = '{stopped['run']}'")
    config = Path(client.download_artifacts(run.info.run_id, "worldeval.yaml", tmp_path))
    config.write_text(config.read_text().replace("HIDDEN", "s3cret"))
    assert read_json(evaluate.fn(config) / "summary.json")["scores"] == stopped["scores"]


def test_the_sampler_is_calibrated_once_and_its_proof_is_kept_with_the_adapter(root):
    first = read_json(root / "results/latest/summary.json")
    assert (
        first["calibration"]["full"]["steps"] == 50 > first["sampler"]["steps"] and first["calibration"]["clips"] > 60
    )
    shutil.rmtree(root / ".worldeval/store/calibrations")
    again = read_json(evaluate.fn(change(root, judge={"name": "own:Yes"})) / "summary.json")
    assert again["calibration"] == first["calibration"] and "generate" not in computed(again)


def test_a_judge_that_agrees_with_anything_proves_no_cheaper_sampler(root):
    config = change(root, judge={"name": "own:Yes"}, generate={"steps": 2})
    summary = read_json(evaluate.fn(config, checkpoints=["200"]) / "summary.json")
    assert (summary["calibration"], summary["sampler"]["steps"]) == (None, 2)


def test_a_cheaper_sampler_whose_verdicts_differ_is_passed_over(root, monkeypatch):
    sample = Sampler.__call__

    def lazy(self, scene, signals, seeds):
        return sample(self, scene, signals if self.settings.steps > 1 else [None] * len(seeds), seeds)

    for kind in ("videos", "verdicts", "changes"):
        shutil.rmtree(root / ".worldeval/store" / kind)
    monkeypatch.setattr(Sampler, "__call__", lazy)
    summary = read_json(evaluate.fn(change(root, generate={"steps": 4}), checkpoints=["200"]) / "summary.json")
    assert summary["sampler"]["steps"] == 2 and summary["calibration"]["tried"][0]["different"] > 0.3


def test_a_batch_that_does_not_fit_in_memory_is_halved(root, monkeypatch):
    sample, sizes = Sampler.__call__, []

    def cramped(self, scene, signals, seeds):
        sizes.append(len(seeds))
        if len(seeds) > 6:
            raise torch.OutOfMemoryError
        return sample(self, scene, signals, seeds)

    monkeypatch.setattr(Sampler, "__call__", cramped)
    save(root / "run/300", 0)
    assert decisions(night(root)) == {"act/300": "promote"} and sizes == [20, 10, 5, 5, 5, 5]
    assert not list(root.glob(".worldeval/store/videos/*/.*"))


def test_a_remote_judge_is_asked_while_videos_are_drawn_and_only_once(root, service, monkeypatch):
    sample, asked = Sampler.__call__, []

    def slow(self, *arguments):
        if len(asked) == 3:
            until(lambda: service.requests, 60)
        asked.append(len(service.requests))
        return sample(self, *arguments)

    monkeypatch.setattr(Sampler, "__call__", slow)
    save(root / "run/300", 0)
    judge, generate = {"name": "gemini", "base_url": service.url}, {"steps": 1, "batch_size": 5}
    evaluate.fn(change(root, judge=judge, generate=generate), checkpoints=["300"], until="verify")
    assert asked[0] == 0 < asked[-1] and len(service.requests) == 20
