import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

PREFECT = Path(sys.executable).with_name("prefect")


@pytest.fixture
def api(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}/api"
    command = [PREFECT, "server", "start", "--port", str(port), "--no-ui"]
    with subprocess.Popen(command, env=os.environ | {"PREFECT_HOME": str(tmp_path)}) as server:
        try:
            with httpx.Client(base_url=url, transport=httpx.HTTPTransport(retries=9), timeout=30) as client:
                client.get("health").raise_for_status()
                yield client
        finally:
            server.terminate()


def test_prefect_yaml_deploys_and_a_worker_runs_it(api, testbed, tmp_path):
    root = shutil.copytree(testbed, tmp_path / "project")
    shutil.copy(Path(__file__).parents[1] / "prefect.yaml", tmp_path)
    settings = {"PREFECT_API_URL": str(api.base_url), "WORLDEVAL_CONFIG": str(root / "worldeval.yaml")}

    def prefect(line):
        subprocess.run([PREFECT, "--no-prompt", *line.split()], env=os.environ | settings, cwd=tmp_path, check=True)

    prefect("work-pool create worldeval --type process")
    prefect("deploy --all")
    deployments = {each["name"]: each for each in api.post("deployments/filter").json()}
    assert deployments.keys() == {"prepare", "train", "evaluate", "nightly"}
    assert deployments["nightly"]["schedules"][0]["schedule"]["cron"] == "0 2 * * *"

    api.post(f"deployments/{deployments['nightly']['id']}/pause_deployment").raise_for_status()
    run = api.post(f"deployments/{deployments['prepare']['id']}/create_flow_run", json={}).json()
    prefect("worker start --pool worldeval --run-once")
    assert api.get(f"flow_runs/{run['id']}").json()["state_type"] == "COMPLETED"
    assert len(list(root.glob(".worldeval/store/texts/*/*"))) == 4
