"""Several workers give the verdicts of one process."""

import csv
import os
import secrets
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil
import pytest
import trusted
from servers import started, until
from trusted import change, save

from worldeval.flows.evaluate import evaluate
from worldeval.store import read_json

MISSES = {"300": 0, "400": 0.3, "500": 0.5, "600": 0.8}


def verdicts(root):
    names = "rollouts.csv", "checks.csv"
    tables = (csv.DictReader((root / "results/latest" / name).read_text().splitlines()) for name in names)
    return [(row["video"], row["verdict"]) for table in tables for row in table]


def videos(root):
    return len(list(root.glob(".worldeval/store/videos/*/[!.]*")))


@pytest.fixture(scope="module")
def alone(trained, tmp_path_factory):
    root = trusted.copy(trained, tmp_path_factory.mktemp("workers"))
    for name, misses in MISSES.items():
        save(root / "run" / name, misses)
    evaluate.fn(root / "worldeval.yaml")
    assert {verdict for _, verdict in verdicts(root)} == {"success", "failure"}
    return root, verdicts(root)


@pytest.fixture
def root(alone):
    for kind in ("videos", "verdicts", "changes"):
        shutil.rmtree(alone[0] / ".worldeval/store" / kind, ignore_errors=True)
    return alone[0]


@pytest.fixture(scope="module")
def cluster():
    """A head that does no work, and two nodes that each claim a GPU."""
    with TemporaryDirectory() as folder:
        # Ray asks the clouds' metadata services where it runs, even with its reports off, unless this file exists.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        fair = {"RAY_worker_niceness": "0"}  # or a suite that runs beside this one starves the workers
        with patch.dict(os.environ, env := loopback | token | fair | {"HOME": folder, "RAY_TMPDIR": folder}):
            assert "ray" not in sys.modules  # which reads those when it is imported
            from ray.cluster_utils import Cluster

            small = {"object_store_memory": 100_000_000, "include_dashboard": False, "dashboard_agent_listen_port": 0}
            own = Cluster(initialize_head=True, head_node_args=small | {"num_cpus": 0, "num_gpus": 0})
            try:
                yield own, [own.add_node(num_cpus=1, num_gpus=1, **small) for _ in range(2)], env
            finally:
                own.shutdown()


def test_two_local_workers(alone, root):
    evaluate.fn(change(root, generate={"workers": 2, "batch_size": 4}))
    assert verdicts(root) == alone[1]


@pytest.mark.parametrize("killed", [False, True])
def test_two_ray_workers_even_when_one_is_killed(alone, root, cluster, killed):
    ray, nodes, env = cluster
    config = change(root, generate={"ray": ray.address, "batch_size": 1})

    def drawing(node):
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        return any("draw-shard" in " ".join(each.cmdline()) for each in raylet.children() if each.status() != "zombie")

    with started("worldeval", "run", config, env=env) as run:
        until(lambda: videos(root) > 10 or run.poll() is not None)
        assert all(map(drawing, nodes))
        ours = {each.pid for each in psutil.Process().children(True)}
        listening = {each.laddr.ip for each in psutil.net_connections() if each.pid in ours and each.status == "LISTEN"}
        assert {each.removeprefix("::ffff:") for each in listening} == {"127.0.0.1"}
        if killed:
            ray.remove_node(nodes[0], allow_graceful=False)
            assert videos(root) < 60  # of 120
        assert run.wait(400) == 0
    assert verdicts(root) == alone[1]
    assert read_json(root / "results/latest/summary.json")["work"]["generate"] == {"computed": 120, "cached": 0}
