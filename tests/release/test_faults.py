"""Faults that stop a run. None may become a score, or cost work that was finished."""

import errno
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import small
import torch
import trusted
from mlflow import MlflowClient

from worldeval import store
from worldeval.config import Config, load
from worldeval.errors import WorldEvalError
from worldeval.flows.evaluate import evaluate
from worldeval.flows.nightly import nightly
from worldeval.lab.prune import survey
from worldeval.models import muon, wan
from worldeval.store import read_json
from worldeval.tasks import encode, train


@pytest.fixture
def root(finished, tmp_path):
    return small.copy(finished, tmp_path)


def run(root, **options):
    return evaluate.fn(root / "worldeval.yaml", **options)


def entries(root, kind):
    return sorted(root.glob(f".worldeval/store/{kind}/*/[!.]*"))


def forget(root, kind):
    shutil.rmtree(root / ".worldeval/store" / kind)


def cut_off(content):
    return content[: len(content) // 2]


def flipped(content):
    place = len(content) * 3 // 4
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


@pytest.mark.parametrize(("damage", "checksums"), [(cut_off, True), (cut_off, False), (flipped, True)])
def test_a_damaged_entry_of_any_kind_is_made_again_and_nothing_else(finished, root, damage, checksums, monkeypatch):
    monkeypatch.setattr(train, "launch", None)  # the adapter comes back from the registry
    kinds = [each.name for each in (root / ".worldeval/store").glob("*/")]
    assert {"adapters", "clips", "videos", "verdicts", "classifiers", "signals"} <= set(kinds)
    # Every distance, since the hashes decide whether the first is a figure or the name of its network.
    for entry in {*(entries(root, kind)[0] for kind in kinds), *entries(root, "distances")}:
        file = entry / "weights.safetensors" if entry.parts[-3] == "adapters" else entry
        if file.is_file():
            file.write_bytes(damage(file.read_bytes()))
    if not checksums:  # as after a run that was killed
        (root / ".worldeval/store/checksums.txt").unlink()
    run(root)
    assert small.findings(root) == small.findings(finished) and sum(small.computed(root).values()) == 10
    run(root)
    assert not small.computed(root)


@pytest.mark.parametrize("kind", ["signals", "clips", "videos", "verdicts"])
def test_a_full_disk_stops_the_run_and_leaves_no_part_of_a_file(finished, root, kind, monkeypatch):
    (lost := entries(root, kind)[0]).unlink()
    lost.with_name(f".full{lost.suffix}").symlink_to("/dev/full")
    with monkeypatch.context() as patch, pytest.raises(OSError) as raised:
        patch.setattr(store, "uuid", SimpleNamespace(uuid4=lambda: SimpleNamespace(hex="full")))
        run(root)
    assert raised.value.errno == errno.ENOSPC and not os.path.lexists(lost)
    run(root)
    assert small.findings(root) == small.findings(finished) and sum(small.computed(root).values()) == 1


def test_a_checkpoint_that_is_replaced_under_its_name_is_evaluated_anew(root):
    file, before = root / "run/100/skill.json", small.findings(root)[0]["checkpoints"]
    stat = file.stat()
    trusted.save(file.parent, 2)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert file.stat().st_size == stat.st_size
    run(root)
    after = small.findings(root)[0]["checkpoints"]
    assert small.computed(root)["generate"] == 6 and after[0] != before[0] and after[1] == before[1]


def test_two_runs_at_once_take_turns_and_do_the_work_once(finished, root):
    forget(root, "videos")
    command = [Path(sys.executable).with_name("worldeval"), "run", root / "worldeval.yaml"]
    both = [subprocess.Popen(command) for _ in range(2)]
    assert [each.wait() for each in both] == [0, 0] and small.findings(root) == small.findings(finished)
    drawn = [read_json(each)["work"]["generate"]["computed"] for each in root.glob("results/2*/summary.json")]
    assert sorted(drawn) == [0, 12, 12]  # one of them is the finished project's


def test_a_loss_that_is_not_finite_gives_no_adapter(root):
    trusted.change(root, train=small.SETTINGS["train"] | {"learning_rate": 1e30})
    with pytest.raises(WorldEvalError, match=r"not finite.*Lower train\.learning_rate"):
        run(root)
    assert len(entries(root, "adapters")) == 1


def test_a_small_networks_loss_must_be_finite_too():
    network = torch.nn.Linear(2, 1)
    with pytest.raises(WorldEvalError, match="not finite at step 1"):
        muon.Muon(network, 1, 1).step(network(torch.full((2,), torch.nan)).sum())


def test_a_small_network_resumes_to_the_same_weights(tmp_path):
    def fit(stop, saved):
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.BatchNorm1d(16))
        optimiser = muon.Muon(network, 0.01, 250)
        steps = [optimiser.step(network(torch.randn(4, 16)).max()) for _ in optimiser.remaining(range(stop), saved)]
        return network.state_dict(), len(steps)

    fit(230, tmp_path / "stopped")
    (resumed, steps), (whole, _) = fit(250, tmp_path / "stopped"), fit(250, tmp_path / "whole")
    assert steps == 50
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)


def test_a_video_that_is_not_finite_is_not_a_failure_of_the_policy(root, monkeypatch):
    forget(root, "videos")
    monkeypatch.setattr(wan, "velocity", lambda transformer, noisy, *_: noisy * torch.nan)
    with pytest.raises(WorldEvalError, match="not finite"):
        run(root)
    assert not entries(root, "videos")


@pytest.mark.parametrize("error", [torch.OutOfMemoryError, MemoryError])
def test_running_out_of_memory_is_one_message(root, monkeypatch, error):
    def allocate(*_):
        raise error

    forget(root, "texts")
    monkeypatch.setattr(encode, "TextEncoder", allocate)
    with pytest.raises(WorldEvalError, match="Memory ran out"):
        run(root)


def test_mlflow_going_down_in_a_run_costs_no_work(finished, root, monkeypatch):
    from worldeval.flows import evaluate as flow

    def go_down(*given):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:s3cret@127.0.0.1:{deaf.getsockname()[1]}")
        return score(*given)

    forget(root, "videos")
    score, before = flow.score, (root / "results/latest").resolve()
    monkeypatch.setattr(flow, "score", go_down)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as deaf, pytest.raises(WorldEvalError, match="MLflow failed") as raised:
        deaf.bind(("127.0.0.1", 0))
        run(root)
    assert "s3cret" not in str(raised.value)
    assert (root / "results/latest").resolve() != before and small.findings(root) == small.findings(finished)
    monkeypatch.undo()
    run(root)
    assert not small.computed(root)


def test_what_a_killed_run_left_open_in_mlflow_is_closed_and_a_colleagues_run_is_not(root):
    run(root)
    client = MlflowClient((config := load(root / "worldeval.yaml", Config)).database)
    experiment = client.get_experiment_by_name(config.title).experiment_id
    ours, *_, theirs = (each.info.run_id for each in client.search_runs([experiment]))  # of the copy's original
    for each in (ours, theirs):
        client.update_run(each, "RUNNING")
    run(root)
    assert [client.get_run(each).info.status for each in (ours, theirs)] == ["KILLED", "RUNNING"]


def test_a_quota_that_runs_out_makes_the_run_incomplete_and_no_verdict_is_bought_twice(root, service):
    service.quota = 8
    trusted.change(root, judge={"name": "gemini", "base_url": service.url, "attempts": 1})
    summary = read_json(run(root) / "summary.json")
    assert summary["winner"] is None and "The run is incomplete" in " ".join(summary["trust"]["reasons"])
    assert {each["success_rate"] for each in summary["scores"]} <= {1, None}  # the stand-in says yes
    assert sum(each["unscored"] for each in summary["scores"]) == 4 and len(entries(root, "verdicts")) > 8
    leaks = (each for each in root.rglob("*") if each.is_file() and b"stand-in" in each.read_bytes())
    assert "HIDDEN" in (root / "results/latest/rollouts.csv").read_text() and not list(leaks)
    service.quota = 1000
    summary = read_json(run(root) / "summary.json")
    assert small.computed(root)["verify"] == 4 and not any(each["unscored"] for each in summary["scores"])


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        (".worldeval/store/format.json", evaluate.fn),
        (".worldeval/store/lessons/*/*.json", evaluate.fn),
        (".worldeval/store/adapters/*/*/adapter.json", evaluate.fn),
        (".worldeval/ledger.json", nightly.fn),
        ("results/2*/summary.json", lambda config: survey(config, True, None)),
    ],
)
def test_a_newer_format_is_refused_and_left_as_it_is(root, pattern, command):
    store.write_json(root / ".worldeval/ledger.json", {"format_version": 1})
    (root / ".worldeval/store/checksums.txt").unlink()
    (file,) = root.glob(pattern)
    file.write_text(newer := json.dumps(read_json(file) | {"format_version": 2}))
    with pytest.raises(WorldEvalError, match=r"has format 2.*Upgrade"):
        command(root / "worldeval.yaml")
    assert file.read_text() == newer


def test_a_damaged_ledger_does_not_lose_the_champion_silently(root):
    (root / ".worldeval/ledger.json").write_text('{"format_version": 1, "champ')
    with pytest.raises(WorldEvalError, match=r"ledger\.json is damaged"):
        nightly.fn(root / "worldeval.yaml")
