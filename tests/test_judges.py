import base64
from dataclasses import replace
from types import SimpleNamespace

import pytest
from gemini_stand_in import StandIn, parts
from recordings import episodes, frames

from worldeval import video
from worldeval.config import ClipConfig, JudgeConfig
from worldeval.datasets.clips import Cutter
from worldeval.errors import WorldEvalError
from worldeval.judges import Brief, Question
from worldeval.judges.classifier import Classifier
from worldeval.judges.gemini import Gemini
from worldeval.store import Store
from worldeval.tasks.verify import verify
from worldeval.testbed.record import record_scripted


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "stand-in")
    with StandIn() as server:
        yield server
        server.shutdown()


@pytest.fixture
def ask(service, tmp_path):
    """The verify stage, with Gemini, on one video under each of several instructions."""
    config = JudgeConfig(name="gemini", base_url=service.url, concurrency=3, attempts=3, retry_seconds=0.01)

    def run(*instructions, fps=5):
        video.write(path := tmp_path / "clip.mp4", frames(9), fps)
        rollouts = [
            SimpleNamespace(video=path, scene=SimpleNamespace(task="", instruction=each)) for each in instructions
        ]
        run = SimpleNamespace(config=SimpleNamespace(judge=config), store=Store(tmp_path / "store"))
        return verify(run, Gemini(config, None), rollouts)

    return run


def test_gemini_answers_are_verdicts_and_anything_else_is_unscored(ask, service):
    expected = {"yes": "success", "no": "failure", "429 500 yes": "success"}
    expected |= dict.fromkeys(["429", "500", "400", "blocked", "empty", "cut-off", "prose"], "unscored")
    verdicts = ask(*expected)
    assert [verdict.outcome for verdict in verdicts] == list(expected.values())
    assert (verdicts[0].reason, verdicts[0].judge) == ("done", "rerouted")
    assert [service.tries[script] for script in ("yes", "429", "500", "400")] == [1, 3, 3, 1]
    assert service.most_open == 3


def test_only_the_unscored_are_asked_again(ask, service):
    assert [verdict.outcome for verdict in ask("no", "empty yes")] == ["failure", "unscored"]
    assert [verdict.outcome for verdict in ask("no", "empty yes")] == ["failure", "success"]
    assert service.tries == {"no": 1, "empty yes": 2}


@pytest.mark.parametrize(("fps", "asked"), [(5, 5), (50, 24)])
def test_gemini_is_shown_every_frame_and_keeps_none(ask, service, tmp_path, fps, asked):
    ask("yes", fps=fps)
    (request,) = service.requests
    clip = parts(request)[0]
    (tmp_path / "sent.mp4").write_bytes(base64.b64decode(clip["data"]))
    assert clip["processing"] == {"type": "static", "fps": asked} and video.timing(tmp_path / "sent.mp4") == (9, asked)
    assert request["store"] is False and "success" in request["response_format"]["schema"]["properties"]


def test_a_refused_key_stops_the_run_early(ask, service):
    with pytest.raises(WorldEvalError, match="GEMINI_API_KEY"):
        ask(*(f"403 {number}" for number in range(50)))
    assert len(service.requests) < 50


def test_a_missing_key_is_named():
    with pytest.raises(WorldEvalError, match="GEMINI_API_KEY"):
        Gemini(JudgeConfig(), None)


def labelled(folder, purpose, count):
    record_scripted(folder / purpose, purpose, count, 0)
    return [replace(episode, digest=episode.name) for episode in episodes(folder / purpose)]


def brief(folder, examples):
    cutter = Cutter.fitting(ClipConfig(height=64, width=64, frames=13), examples)
    return Brief(sorted({each.task for each in examples}), examples, cutter, Store(folder / "store"), 0)


def test_the_classifier_learns_to_judge_videos_that_it_has_not_seen(tmp_path):
    given, unseen = brief(tmp_path, labelled(tmp_path, "attempts", 200)), labelled(tmp_path, "unseen", 40)
    questions = [Question(tmp_path / f"{each.name}.mp4", each.task, each.instruction) for each in unseen]
    for question, episode in zip(questions, unseen, strict=True):
        video.write(question.video, given.cutter.clip(episode), 5)
    judge = Classifier(JudgeConfig(steps=400), given)
    right = [(said.outcome == "success") == each.success for said, each in zip(judge(questions), unseen, strict=True)]
    assert sum(right) / len(right) >= 0.9 and judge.accuracy() >= 0.85


def test_the_classifier_refuses_to_learn_from_successes_alone(tmp_path):
    with pytest.raises(WorldEvalError, match="two labelled failures"):
        Classifier(JudgeConfig(), brief(tmp_path, labelled(tmp_path, "demonstrations", 3)))
