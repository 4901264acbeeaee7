"""Users' text stays text in every output."""

import csv
import html
from dataclasses import replace
from pathlib import Path

import numpy as np
from mlflow import MlflowClient

from worldeval import lineage, tracking
from worldeval.config import Config
from worldeval.datasets.clips import Cutter
from worldeval.records import Checkpoint, Episode, Flag, Rollout, Skipped, Verdict
from worldeval.report import notices
from worldeval.stats import agreement
from worldeval.stats.checks import Checks, Probe
from worldeval.stats.choice import Outcomes, choose
from worldeval.stats.evaluation import Evaluation, Trial
from worldeval.stats.promotion import Decision, Promotion
from worldeval.stats.scores import Score, ranking
from worldeval.stats.trust import Trust
from worldeval.tasks.adapter import Adapter
from worldeval.tasks.ingest import Data
from worldeval.tasks.publish import Findings, publish
from worldeval.tasks.run import Run

ODD = "=SUM(1,2) <script>alert(1)</script> $\\frac$ ../[red]é"


def test_odd_names_reach_the_report_the_table_and_mlflow_as_text(tmp_path):
    judge = {"name": "gemini", "tasks": {ODD: {"question": ODD}}}
    least = {"root": tmp_path, "data": [{"path": "."}], "policies": [{"name": "act", "checkpoints": "."}]}
    config = Config.model_validate(least | {"judge": judge})
    config.state.mkdir()
    (video := tmp_path / "clip.mp4").touch()
    scene = Episode(ODD, 5, 5, (), 2, None, instruction=ODD, task=ODD)
    trial = Trial(Rollout(Checkpoint("act", ODD, Path(), ""), scene, video), Verdict("success", ODD, ODD), 1)
    scores = [Score("act", ODD, task, 1, 0, 1.0, 0.2, 1.0, 1.0, False, None) for task in (ODD, f"{ODD}!")]
    flags, trust = [Flag(f"act/{ODD}", "violent", "world_model", ODD)], Trust("trusted", [ODD])
    choice = choose(ranking(scores), Outcomes(np.ones((1, 1)), np.ones((1, 1)), np.zeros(1, int)), trust, flags)
    checks = Checks([Probe("replay", "action", scene, video, trial.verdict)], ["action"], [scene])
    agreed = agreement.compare([(ODD, 1, 1)]), {"pearson": None, "mmrv": None}, {}
    evaluation = Evaluation([trial], scores, choice, *agreed, trust, checks, flags, None, [ODD])
    data = Data([scene], [], Cutter((ODD,), 16, 16, 5, 1, 1), None, [Skipped(ODD, ODD)], [], [], [])

    data = replace(data, selected=[trial.rollout.checkpoint])
    findings = Findings(data, [Skipped(ODD, ODD)], Adapter(Path("adapter"), 1, None), evaluation, "basis")
    published = publish(Run(config), findings, Promotion(None, None, [Decision(f"act/{ODD}", "hold", ODD)]))
    results = published.folder
    assert ODD in notices.message(published.summary, {}) and html.unescape(notices.markdown(ODD)) == ODD
    assert not set(notices.markdown(ODD)) & set("<>[]()$\\*_`")
    page = (results / "report.html").read_text(encoding="utf-8")
    assert "<script>alert" not in page and "&lt;script&gt;" in page
    (row,) = csv.DictReader((results / "rollouts.csv").read_text(encoding="utf-8").splitlines())
    assert {row[name] for name in ("checkpoint", "task", "scene", "reason", "judge")} == {f"'{ODD}"}
    (row,) = csv.DictReader((results / "checks.csv").read_text(encoding="utf-8").splitlines())
    assert {row[name] for name in ("task", "scene", "reason")} == {f"'{ODD}"}
    client = MlflowClient(tracking.tracking_uri(config))
    runs = client.search_runs([client.get_experiment_by_name(tmp_path.name).experiment_id])
    (child,) = (each for each in runs if each.data.params.get("checkpoint") == ODD)
    assert [each.info.status for each in runs] == ["FINISHED"] * 2
    assert sum(name.startswith("success_rate") for name in child.data.metrics) == 3


def test_no_secret_is_among_the_logged_settings(tmp_path):
    options = {"api_key": "s3cret", "headers": {"Authorization": "s3cret"}, "url": "wss://me:s3cret@host/a?key=s3cret"}
    options |= dict.fromkeys(["accessToken", "clientSecret", "auth", "passwd"], "s3cret") | {"api_keys": ["s3cret"]}
    train = {"ranks": 1, "launcher": ["srun", "--export=ALL,HF_TOKEN=s3cret", "--token=s3cret"]}
    plain = {
        "state_dict_key": "ema",
        "pad_token": "<pad>",
        "unnorm_key": "bridge",
        "tokenizer": "gemma",
        "max_tokens": 5,
    }
    policies = [{"name": "act", "checkpoints": ".", "options": options | plain}]
    judge = {"name": "openai", "model": "own", "base_url": "https://me:s3cret@host/v1", "key_variable": "OWN_KEY"}
    config = Config.model_validate(
        {"root": tmp_path, "data": [{"path": "."}], "policies": policies, "judge": judge, "train": train}
    )
    logged = lineage.settings(config)
    assert "s3cret" not in str(logged) and logged["policies"][0]["options"].items() > plain.items()
    assert (logged["judge"]["base_url"], logged["judge"]["key_variable"]) == ("https://host/v1", "OWN_KEY")
