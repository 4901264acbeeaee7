"""Users' text stays text in every output."""

import csv
from pathlib import Path

import numpy as np
from mlflow import MlflowClient

from worldeval import tracking
from worldeval.config import Config
from worldeval.datasets.clips import Cutter
from worldeval.records import Checkpoint, Episode, Flag, Rollout, Skipped, Verdict
from worldeval.stats import agreement
from worldeval.stats.checks import Checks, Probe
from worldeval.stats.choice import Outcomes, choose
from worldeval.stats.evaluation import Evaluation, Trial
from worldeval.stats.scores import Score, ranking
from worldeval.stats.trust import Trust
from worldeval.tasks.ingest import Data
from worldeval.tasks.publish import publish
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

    results = publish(Run(config), data, [Skipped(ODD, ODD)], Path("adapter"), evaluation)
    page = (results / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page
    (row,) = csv.DictReader((results / "rollouts.csv").read_text(encoding="utf-8").splitlines())
    assert {row[name] for name in ("checkpoint", "task", "scene", "reason", "judge")} == {f"'{ODD}"}
    (row,) = csv.DictReader((results / "checks.csv").read_text(encoding="utf-8").splitlines())
    assert {row[name] for name in ("task", "scene", "reason")} == {f"'{ODD}"}
    client = MlflowClient(tracking.tracking_uri(config))
    (run,) = client.search_runs([client.get_experiment_by_name(tmp_path.name).experiment_id])
    assert run.info.status == "FINISHED" and sum(name.startswith("success_rate") for name in run.data.metrics) == 3
