"""`worldeval run` on a small testbed. Its training is too short to rank well; benchmarks/ measures that."""

import csv
import os
import re
import shutil

import av
import pytest
import yaml
from mlflow import MlflowClient

from worldeval.flows.evaluate import evaluate
from worldeval.store import read_json
from worldeval.testbed.cloning import clone

NO_SIMULATOR = "import sys; sys.modules['worldeval.testbed.simulator'] = None"


def rollouts(results):
    return list(csv.DictReader((results / "rollouts.csv").read_text().splitlines()))


def run(cli, root, *options, **more):
    done = cli("run", root / "worldeval.yaml", *options, **more)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    results = (root / "results/latest").resolve()
    assert str(results / "report.html") in done.stdout
    return results


@pytest.fixture(scope="module")
def root(testbed, tmp_path_factory):
    return shutil.copytree(testbed, tmp_path_factory.mktemp("pipeline") / "project")


@pytest.fixture(scope="module")
def first(cli, root):
    return run(cli, root)


def test_the_result_files_agree_with_each_other_and_with_the_real_results(first, root):
    summary, rows = read_json(first / "summary.json"), rollouts(first)
    assert len(rows) == 12 * 3 * 3 and len(summary["scores"]) == 12 * 3
    for score in summary["scores"]:
        own = [row for row in rows if all(row[name] == score[name] for name in ("policy", "checkpoint", "task"))]
        assert score["success_rate"] == sum(row["verdict"] == "success" for row in own) / 3
        assert score["real_success_rate"] == sum(int(row["real_success"]) for row in own) / 3
        assert score["ci_low"] <= score["success_rate"] <= score["ci_high"] and score["frechet"] > 0
    pool = {(each["policy"], each["checkpoint"]) for each in summary["scores"] if each["in_training_pool"]}
    assert pool == {folder.parts[-2:] for folder in root.glob("rollouts/*/*")} and len(pool) == 6
    assert summary["trust"]["verdict"] == "untrusted"


def test_the_report_needs_no_network_and_its_videos_play_in_browsers(first):
    page = (first / "report.html").read_text()
    assert "<svg" in page and not re.search(r'(src|href)="(https?:|//)', page)
    with av.open(first / rollouts(first)[0]["video"]) as file:
        stream = file.streams.video[0]
        assert (stream.cctx.codec.canonical_name, stream.cctx.format.name, stream.frames) == ("h264", "yuv420p", 13)


def test_mlflow_has_the_run_its_data_and_its_adapter(first, root):
    client, summary = MlflowClient(f"sqlite:///{root}/.worldeval/mlflow.db"), read_json(first / "summary.json")
    evaluations, adapters = (
        client.get_experiment_by_name(name).experiment_id for name in ("project", "project adapters")
    )
    (logged,) = client.search_runs([evaluations], f"attributes.run_name = '{first.name}'")
    (adapter,) = client.search_runs([adapters], f"params.adapter = '{logged.data.params['adapter']}'")
    assert logged.data.params["train.steps"] == "60" and logged.data.metrics["mae"] == summary["agreement"]["mae"]
    recorded = yaml.safe_load((root / "rollouts.dvc").read_text())["outs"][0]["md5"]
    assert recorded in {each.dataset.digest for each in logged.inputs.dataset_inputs}
    assert {"report.html", "videos"} <= {each.path for each in client.list_artifacts(logged.info.run_id)}
    assert "adapter/weights.safetensors" in {
        each.path for each in client.list_artifacts(adapter.info.run_id, "adapter")
    }
    assert len(client.get_metric_history(adapter.info.run_id, "loss")) == 60


def test_a_second_run_computes_nothing_even_after_the_project_moves(cli, first, root, tmp_path):
    moved = shutil.copytree(root, tmp_path / "moved", symlinks=True)
    again = run(cli, moved)
    before, after = (read_json(results / "summary.json") for results in (first, again))
    assert all(
        before["work"][name]["computed"] for name in ("ingest", "encode", "train", "generate", "verify", "score")
    )
    assert not any(each["computed"] for each in after["work"].values())
    assert again.name != first.name and after["scores"] == before["scores"]


def test_the_other_signal_shares_the_adapter_and_draws_its_own_videos(cli, first, root):
    work = read_json(run(cli, root, "--signal", "policy2vec") / "summary.json")["work"]
    assert work["train"] == {"computed": 0, "cached": 1} and work["generate"] == {"computed": 108, "cached": 0}


def test_verdicts_owe_nothing_to_the_simulator_or_the_real_results(cli, first, testbed, tmp_path):
    blind = shutil.copytree(testbed, tmp_path / "blind")
    (blind / "real.csv").unlink()
    config = blind / "worldeval.yaml"
    config.write_text(yaml.safe_dump(yaml.safe_load(config.read_text()) | {"score": {"features": None}}))
    (tmp_path / "sitecustomize.py").write_text(NO_SIMULATOR)  # in every process that the run starts
    without = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert "worldeval.testbed.simulator" in cli("demo", "--workdir", tmp_path / "demo", env=without).stderr

    results = run(cli, blind, env=without)
    assert rollouts(results) == [row | {"real_success": ""} for row in rollouts(first)]
    assert read_json(results / "summary.json")["agreement"] == {"pearson": None, "mmrv": None, "mae": None}


def test_a_fault_is_one_message_before_any_training(cli, testbed, tmp_path):
    broken = shutil.copytree(testbed, tmp_path / "broken")
    (broken / "real.csv").write_text("task,policy,success_rate\nplace_cup,pi0,0.5\n")
    done = cli("run", broken / "worldeval.yaml")
    assert done.returncode == 1 and "Traceback" not in done.stderr and done.stderr.count("No row of") == 1
    assert not (broken / ".worldeval/store/clips").exists()


def test_a_retrained_run_needs_no_fine_tune_and_its_latents_get_no_score(first, root, tmp_path):
    clone("regression", again := tmp_path / "again", 1)
    mixed = shutil.copytree(root / "checkpoints/regression", tmp_path / "mixed")
    shutil.copytree(again / "000500", mixed / "000600")
    config = yaml.safe_load((root / "worldeval.yaml").read_text())
    own, other = config["policies"]
    config["policies"] = [own | {"checkpoints": str(mixed)}, other, own | {"name": "again", "checkpoints": str(again)}]
    (root / "more.yaml").write_text(yaml.safe_dump(config))
    actions, latents = (
        read_json(evaluate.fn(root / "more.yaml", signal=each) / "summary.json") for each in (None, "policy2vec")
    )
    assert actions["adapter"] == latents["adapter"] == read_json(first / "summary.json")["adapter"]
    assert (len(actions["ranking"]), len(latents["ranking"])) == (19, 12)
    refused = {each["checkpoint"]: each["reason"] for each in latents["not_ranked"]}
    assert refused.keys() == {"regression/000600", *(f"again/{each.name}" for each in again.iterdir())}
    assert "not trained for its latents" in refused["regression/000600"]
    assert all("`signal: action`" in each for each in refused.values())


def test_proxies_are_scored_side_by_side_on_the_same_real_results(first, root):
    scores = read_json(first / "summary.json")["scores"]
    lines = (f"{each['task']},{each['policy']},{each['checkpoint']},{1 - each['real_success_rate']}" for each in scores)
    (root / "contrary.csv").write_text("\n".join(["task,policy,checkpoint,success_rate", *lines]))
    config = yaml.safe_load((root / "worldeval.yaml").read_text())
    config["score"]["proxies"] = {"same": "real.csv", "contrary": "contrary.csv"}
    (root / "proxies.yaml").write_text(yaml.safe_dump(config))
    summary = read_json(evaluate.fn(root / "proxies.yaml") / "summary.json")
    found = summary["proxies"]
    assert found["same"] == pytest.approx({"pearson": 1, "mmrv": 0, "mae": 0, "regret": 0, "results": 36})
    assert (found["contrary"]["pearson"], found["contrary"]["regret"]) == pytest.approx((-1, 1))
    assert found["world_model"].items() >= summary["agreement"].items() and found["frechet_colours"]["mae"] is None
