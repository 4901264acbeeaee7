"""Several workers give the verdicts of one process."""

import csv
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import psutil
import pytest
import trusted
from servers import BIN, free_port, started, until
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
    with ExitStack() as stack:
        folder, port = stack.enter_context(TemporaryDirectory()), free_port()
        # Ray asks the clouds' metadata services where it runs, even with its reports off, unless this file exists.
        with open(f"{folder}/ray_bootstrap_config.yaml", "w") as file:  # noqa: PTH123
            file.write("{}")
        loopback = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
        env, address = loopback | {"HOME": folder, "RAY_TMPDIR": folder}, f"127.0.0.1:{port}"
        common = "start --block --node-ip-address 127.0.0.1 --object-store-memory 100000000 --min-worker-port 0"
        common += " --max-worker-port 0 --dashboard-agent-listen-port 0 --disable-usage-stats"

        def node(options):
            return stack.enter_context(started("ray", *f"{common} {options}".split(), env=env))

        def status():
            command = [BIN / "ray", "status", "--address", address]
            return subprocess.run(command, env=os.environ | env, capture_output=True, text=True).stdout

        head = node(f"--head --port {port} --num-cpus 0 --num-gpus 0 --include-dashboard false")
        until(lambda: "Active" in status())
        nodes = [node(f"--address {address} --num-cpus 1 --num-gpus 1") for _ in range(2)]
        until(lambda: "/2.0 GPU" in status())
        yield address, env, head, nodes


def test_two_local_workers(alone, root):
    evaluate.fn(change(root, generate={"workers": 2, "batch_size": 4}))
    assert verdicts(root) == alone[1]


@pytest.mark.parametrize("killed", [False, True])
def test_two_ray_workers_even_when_one_is_killed(alone, root, cluster, killed):
    address, env, head, nodes = cluster
    config = change(root, generate={"ray": address, "batch_size": 1})

    def drawing(node):
        return any("draw-shard" in " ".join(each.cmdline()) for each in psutil.Process(node.pid).children(True))

    with started("worldeval", "run", config, env=env) as run:
        until(lambda: videos(root) > 10 or run.poll() is not None)
        assert all(map(drawing, nodes))
        processes = [each for node in (head, *nodes) for each in psutil.Process(node.pid).children(True)]
        listening = {each.laddr.ip for own in processes for each in own.net_connections() if each.status == "LISTEN"}
        assert {each.removeprefix("::ffff:") for each in listening} == {"127.0.0.1"}
        if killed:
            for each in psutil.Process(nodes[0].pid).children(True):
                each.send_signal(signal.SIGKILL)
            assert videos(root) < 60  # of 120
        assert run.wait(400) == 0
    assert verdicts(root) == alone[1]
    assert read_json(root / "results/latest/summary.json")["work"]["generate"] == {"computed": 120, "cached": 0}
