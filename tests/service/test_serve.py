"""`worldeval serve`, with its real servers. The tests of one served project build on each other, in order."""

import csv
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import browser
import httpx
import psutil
import pytest
import trusted
import yaml
from mlflow import MlflowClient
from playwright.sync_api import expect
from servers import BIN, started, until
from trusted import decisions, save
from webhook_stand_in import Webhook

from worldeval.store import read_json

page = browser.page
ANY_PORTS = "--prefect-port", 0, "--mlflow-port", 0, "--reports-port", 0
STAGES = "look find-adapter ingest choose-judge read-real-results encode-signals encode calibrate generate verify check"
STAGES += " detect score"


class Patient(httpx.HTTPTransport):
    """Prefect answers 503 while its SQLite is locked, and its own client tries again."""

    def handle_request(self, request):
        def answered():
            reply = httpx.HTTPTransport.handle_request(self, request)
            reply.read()
            return reply.status_code != 503 and reply

        return until(answered)


@contextmanager
def serving(root, **env):
    with started("worldeval", "serve", root / "worldeval.yaml", *ANY_PORTS, env=env, stdout=subprocess.PIPE) as process:
        yield process, dict(process.stdout.readline().decode().strip().split(": ") for _ in range(3))


@pytest.fixture(scope="module")
def lab(trained, tmp_path_factory):
    root = trusted.copy(trained, tmp_path_factory.mktemp("served"))
    with (
        Webhook() as webhook,
        serving(root, WORLDEVAL_WEBHOOK_URL=webhook.url) as (process, addresses),
        httpx.Client(base_url=f"{addresses['Prefect']}/api", timeout=60, transport=Patient()) as api,
    ):
        deployments = {each["name"]: each for each in api.post("deployments/filter").json()}
        (nightly,) = deployments["lab-nightly"]["schedules"]
        schedules = f"deployments/{deployments['lab-nightly']['id']}/schedules"
        api.delete(f"{schedules}/{nightly['id']}").raise_for_status()  # the tests may be running at that hour
        own = {"mlflow": MlflowClient(addresses["MLflow"]), "deployments": deployments, "schedules": schedules}
        yield SimpleNamespace(root=root, process=process, addresses=addresses, api=api, webhook=webhook, **own)
        webhook.shutdown()


def finished(lab, run):
    def ended():
        found = lab.api.get(f"flow_runs/{run}").json()
        return found["state_type"] in ("COMPLETED", "FAILED", "CRASHED") and found

    return until(ended)


def trigger(lab, name, **parameters):
    path = f"deployments/{lab.deployments[name]['id']}/create_flow_run"
    return finished(lab, lab.api.post(path, json={"parameters": parameters}).json()["id"])


def of_run(lab, kind, run):
    return lab.api.post(f"{kind}/filter", json={"flow_runs": {"id": {"any_": [run["id"]]}}}).json()


def history(lab, run, count):
    """Tasks reach the server a little after their run has ended."""
    until(lambda: sum(each["state_type"] == "COMPLETED" for each in of_run(lab, "task_runs", run)) >= count, 60)
    return sorted(each["name"] for each in of_run(lab, "task_runs", run))


def latest(lab):
    return read_json(lab.root / "results/latest/summary.json")


def logged(lab, query):
    return lab.mlflow.search_runs([lab.mlflow.get_experiment_by_name("lab").experiment_id], query)


def test_every_server_is_on_loopback_and_every_parameter_is_described(lab):
    children = psutil.Process(lab.process.pid).children(recursive=True)
    listening = {each.laddr for child in children for each in child.net_connections() if each.status == "LISTEN"}
    assert {each.ip for each in listening} == {"127.0.0.1"} and len(listening) == 3
    assert lab.deployments.keys() == {"lab-nightly", "lab-evaluate", "lab-train", "lab-prepare"}
    assert lab.deployments["lab-nightly"]["schedules"][0]["schedule"]["cron"] == "0 2 * * *"
    form = lab.deployments["lab-evaluate"]["parameter_openapi_schema"]["properties"]
    assert form.keys() >= {"checkpoints", "tasks", "rollouts", "preset"}
    assert all(each["description"] and each.get("type") != "object" for each in form.values())


def test_a_schedule_fires_and_the_first_night_chooses_a_champion(lab):
    soon = datetime.now(UTC) + timedelta(seconds=15)
    schedule = {"interval": 86400, "anchor_date": soon.isoformat()}
    lab.api.post(lab.schedules, json=[{"schedule": schedule, "active": True}]).raise_for_status()
    lab.api.post(f"deployments/{lab.deployments['lab-nightly']['id']}/schedule", json={}).raise_for_status()
    run = finished(lab, lab.api.post("flow_runs/filter", json={"sort": "EXPECTED_START_TIME_ASC"}).json()[0]["id"])
    assert run["auto_scheduled"] and run["state_type"] == "COMPLETED" and run["name"].startswith("nightly lab 20")
    assert decisions(latest(lab)) == {"act/100": "hold", "act/200": "promote"}


def test_a_new_checkpoint_alone_is_drawn_and_promoted_and_prefect_has_it_all(lab):
    save(lab.root / "run/300", 0)
    run, summary = trigger(lab, "lab-nightly"), latest(lab)
    assert run["state_type"] == "COMPLETED" and decisions(summary) == {"act/300": "promote"}
    assert summary["work"]["generate"] == {"computed": 20, "cached": 40} and not summary["work"]["train"]["computed"]
    expected = sorted([*STAGES.split(), "draw act/300", "decide", "publish", "remember", "notify"])
    assert history(lab, run, len(expected)) == expected
    shown = {each["key"]: each["data"] for each in of_run(lab, "artifacts", run)}
    assert shown[None] == 100 and "act/300" in shown["lab-ranking"] and "promote" in shown["lab-decisions"]
    (parent,) = logged(lab, f"attributes.run_name = '{summary['run']}'")
    assert parent.info.run_id in shown["lab-mlflow"] and parent.data.tags["champion"] == "act/300"
    report = shown["lab-report"].partition("(")[2].rstrip(")")
    assert httpx.get(report).content == (lab.root / "results/latest/report.html").read_bytes()
    assert "act/300 is promoted in place of act/200" in lab.webhook.texts[-1] and report in lab.webhook.texts[-1]


def test_a_night_with_nothing_new_only_looks(lab):
    before = latest(lab), len(lab.webhook.texts)
    run = trigger(lab, "lab-nightly")
    assert run["state_type"] == "COMPLETED" and history(lab, run, 1) == ["look"]
    assert (latest(lab), len(lab.webhook.texts)) == before


def test_a_failed_night_is_sent_to_the_webhook(lab):
    run = trigger(lab, "lab-nightly", config=str(lab.root / "absent.yaml"))
    until(lambda: "failed" in lab.webhook.texts[-1], 60)
    assert run["state_type"] == "FAILED" and "Cannot read the config" in lab.webhook.texts[-1]


def test_a_score_in_mlflow_leads_to_all_that_made_it(lab, tmp_path):
    summary, client = latest(lab), lab.mlflow
    (parent,) = logged(lab, f"attributes.run_name = '{summary['run']}'")
    children = {each.info.run_name: each for each in logged(lab, f"tags.mlflow.parentRunId = '{parent.info.run_id}'")}
    rates = {int(each["checkpoint"]): each["success_rate"] for each in summary["ranking"]}
    assert {
        each.step: each.value for each in client.get_metric_history(parent.info.run_id, "act/success_rate")
    } == rates
    assert len(client.get_metric_history(parent.info.run_id, "act/frechet_colours")) == 3
    assert len({frozenset(each.data.metrics) for each in children.values()}) == 1
    assert [children[name].data.metrics["model_seconds"] > 0 for name in sorted(children)] == [False, False, True]
    for known in summary["checkpoints"]:
        child = children[known["checkpoint"]]
        (point,) = client.get_metric_history(child.info.run_id, "success_rate")
        assert (point.step, point.value) == (known["step"], rates[known["step"]])
        assert (child.data.params["checkpoint_hash"], child.data.params["judge_model"]) == (known["digest"], "own")
        assert child.data.tags["code_version"] == summary["code_version"]
        table = Path(client.download_artifacts(child.info.run_id, "rollouts.csv", tmp_path)).read_text()
        videos = {each.path for each in client.list_artifacts(child.data.tags["videos_run"], "videos")}
        assert videos == {row["video"] for row in csv.DictReader(table.splitlines())} and len(videos) == 20
        assert (child.data.tags["videos_run"] == child.info.run_id) == (known["step"] == 300)
    recorded = yaml.safe_load((lab.root / "rollouts.dvc").read_text())["outs"][0]["md5"]
    assert recorded in {each.dataset.digest for each in child.inputs.dataset_inputs}
    adapter = client.get_model_version("lab", child.data.params["adapter_version"])
    assert adapter.aliases == ["pinned"] and adapter.tags["adapter"] == summary["adapter"]


def test_the_logged_config_repeats_a_run_from_an_empty_store_or_says_what_changed(lab, cli, tmp_path):
    before = latest(lab)
    (parent,) = logged(lab, f"attributes.run_name = '{before['run']}'")
    config = lab.mlflow.download_artifacts(parent.info.run_id, "worldeval.yaml", tmp_path)
    assert "options.api_key was hidden" in cli("run", config).stderr
    Path(config).write_text(Path(config).read_text().replace("HIDDEN", "s3cret"))
    shutil.rmtree(lab.root / ".worldeval/store")
    save(lab.root / "run/400", 0.3)
    done = cli("run", config, env=os.environ | {"PREFECT_API_URL": str(lab.api.base_url)})
    assert done.returncode == 0 and "Training" not in done.stderr, done.stderr
    again = latest(lab)
    assert again["scores"] == before["scores"] and again["basis"] == before["basis"]
    assert again["work"]["generate"] == {"computed": 60, "cached": 0}
    save(lab.root / "run/100", 0.9)
    done = cli("run", config, env=os.environ | {"PREFECT_API_URL": str(lab.api.base_url)})
    assert done.returncode == 1 and "`require` wants act/100" in done.stderr


def test_a_run_starts_from_the_form_in_prefects_ui(lab, page):
    page.goto(f"{lab.addresses['Prefect']}/deployments/deployment/{lab.deployments['lab-evaluate']['id']}/run")
    page.get_by_role("button", name="Add item").first.click()
    page.locator("textarea").nth(1).fill("act/400")
    page.get_by_label("rollouts").fill("12")

    def submitted():
        with page.expect_response("**/create_flow_run") as reply:
            page.get_by_role("button", name="Submit").click()
        return reply.value.status != 503 and reply.value.json()["id"]

    run = finished(lab, until(submitted))
    assert run["state_type"] == "COMPLETED" and run["name"].startswith("evaluate act 400")
    assert [(each["checkpoint"], each["trials"]) for each in latest(lab)["scores"]] == [("400", 12)]


def test_mlflows_ui_compares_two_runs_and_plays_the_report(lab, page):
    runs = logged(lab, "tags.level = 'evaluation'")[:2]
    site, experiment = lab.addresses["MLflow"], runs[0].info.experiment_id
    page.goto(
        f'{site}/#/compare-runs?runs=["{runs[0].info.run_id}","{runs[1].info.run_id}"]&experiments=["{experiment}"]'
    )
    expect(page.get_by_text("Comparing 2 Runs").first).to_be_visible(timeout=60_000)
    expect(page.get_by_text("act/success_rate").first).to_be_attached(timeout=60_000)
    page.goto(f"{site}/#/experiments/{experiment}/runs/{runs[1].info.run_id}/artifacts/report.html")
    player = page.frame_locator("iframe").locator("video").first
    player.scroll_into_view_if_needed()
    until(lambda: player.evaluate("video => video.currentTime") > 0, 30)


def test_no_secret_is_logged(lab):
    kept = [*lab.root.glob(".worldeval/mlflow.db*"), *lab.root.glob(".worldeval/prefect/prefect.db*")]
    folders = ".worldeval/artifacts", ".worldeval/logs", "results"
    files = [*kept, *(each for folder in folders for each in (lab.root / folder).rglob("*") if each.is_file())]
    assert len(kept) >= 2 and not [each for each in files if b"s3cret" in each.read_bytes()]


def test_a_teams_servers_are_used_and_a_project_from_init_deploys_to_them(lab, cli, testbed, tmp_path):
    team = {"PREFECT_API_URL": str(lab.api.base_url), "MLFLOW_TRACKING_URI": lab.addresses["MLflow"]}
    sources = "--data", testbed / "data/attempts", "--checkpoints", testbed / "checkpoints/regression"
    root = tmp_path / "My arm"
    assert cli("init", root, *sources).returncode == 0
    with serving(root, **team) as (process, addresses):
        assert all(addresses[name] == lab.addresses[name] for name in ("Prefect", "MLflow"))
        assert len(psutil.Process(process.pid).children()) == 3  # the worker, the reports and the reaper
    deployed = lab.api.get("deployments/name/nightly/my-arm-nightly").json()
    assert deployed["parameters"] == {"config": str(root / "worldeval.yaml")}

    checkout = team | {"WORLDEVAL_CONFIG": str(root / "worldeval.yaml")}
    shutil.copy(Path(__file__).parents[2] / "prefect.yaml", tmp_path)
    for line in ("work-pool create worldeval --type process", "deploy --all"):
        subprocess.run(
            [BIN / "prefect", "--no-prompt", *line.split()], env=os.environ | checkout, cwd=tmp_path, check=True
        )
    for name in ("prepare", "train", "evaluate", "nightly"):
        assert (
            lab.api.get(f"deployments/name/{name}/{name}").json()["parameters"]["config"]
            == checkout["WORLDEVAL_CONFIG"]
        )


def test_a_port_that_is_taken_is_one_message(lab, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", lab.root / "worldeval.yaml", "--prefect-port", taken.getsockname()[1])
    assert done.returncode == 1 and "choose another --prefect-port" in done.stderr and "Traceback" not in done.stderr


def test_it_stops_cleanly_in_the_middle_of_a_run(lab):
    lab.api.post(f"deployments/{lab.deployments['lab-evaluate']['id']}/create_flow_run", json={})
    until(
        lambda: lab.api.post("flow_runs/count", json={"flow_runs": {"state": {"type": {"any_": ["RUNNING"]}}}}).json()
    )
    children = psutil.Process(lab.process.pid).children(recursive=True)
    lab.process.terminate()
    assert lab.process.wait(100) == 0
    assert not [each for each in psutil.wait_procs(children, 5)[1] if each.status() != "zombie"]
