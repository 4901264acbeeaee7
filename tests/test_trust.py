"""From the verdicts of the self-checks, to what a run may conclude."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from worldeval.records import Episode, Flag, Verdict
from worldeval.report.words import headline
from worldeval.stats import trust
from worldeval.stats.agreement import compare
from worldeval.stats.checks import Checks, Probe
from worldeval.stats.choice import Outcomes, choose
from worldeval.stats.scores import Score, ranking

SOUND = {("judge", True): 20, ("judge", False): 0, ("replay", True): 19, ("replay", False): 1}
SOUND |= {("shuffled", True): 1, ("frozen", True): 0}  # how many of 20 are called successes


def probes(changes=(), task="pick", projection="action"):
    return [
        Probe(
            control,
            None if control == "judge" else projection,
            Episode("", 5, 5, (), 1, None, task=task, success=success, checkpoint="act/1"),
            Path(),
            Verdict("unscored" if count is None else "success" if number < count else "failure", "", ""),
        )
        for (control, success), count in (SOUND | dict(changes)).items()
        for number in range(20)
    ]


def checks_of(found, projections=("action",), **more):
    scenes = [each.scene for each in found if each.scene.name == "scene" or each.control == "judge"]
    return Checks(found, list(projections), [replace(each, name="scene") for each in scenes], **more)


def assess(found, reacting=(), horizons=(), **more):
    checks = checks_of(found, **more)
    return trust.assess(list(trust.of_checks(checks)), list(trust.gaps(checks, list(reacting), dict(horizons))))


@pytest.mark.parametrize(
    ("changes", "verdict", "reason"),
    [
        ({}, "trusted", None),
        ({("replay", False): 19, ("shuffled", True): 19}, "untrusted", "does not follow its signal"),
        ({("replay", False): 9}, "untrusted", "only 75% of held-out recordings their true outcome"),
        ({("shuffled", True): 6}, "untrusted", "30% of signals from another scene"),
        ({("frozen", True): 3}, "untrusted", "15% of videos in which the robot holds still"),
        ({("judge", False): 8, ("shuffled", True): 8}, "untrusted", "The judge is right about only 80%"),
        ({("replay", False): None}, "unchecked", "Incomplete checks: replay. The judge left too many"),
    ],
)
def test_each_check_decides_with_its_own_reason(changes, verdict, reason):
    found = assess(probes(changes))
    assert found.verdict == verdict and (reason in found.reasons[0] if reason else not found.reasons)


def test_a_check_that_cannot_apply_does_not_stand_in_the_way():
    found = [each for each in probes() if each.control != "shuffled"]
    assert assess(found).verdict == "unchecked" and assess(found, fixed=["pick"]).verdict == "trusted"
    latents = [each for each in probes(projection="policy2vec/a") if each.control != "frozen"]
    assert assess(latents, projections=["policy2vec/a"]).verdict == "trusted"
    assert checks_of(latents, ["policy2vec/a"]).figure("frozen") is None


def test_a_task_is_not_trusted_on_another_tasks_checks():
    (reason,) = assess(probes() + [each for each in probes(task="pour") if each.scene.success]).reasons
    assert "Fewer than 10 held-out failures of pour" in reason


def test_the_rankings_own_scenes_cannot_hide_among_the_training_rooms():
    fooled = [each for each in probes({("shuffled", True): 20}) if each.control == "shuffled"][:12]
    found = assess(3 * probes() + [replace(each, scene=replace(each.scene, name="scene")) for each in fooled])
    assert "for the ranking's own scenes" in found.reasons[0]


def test_one_bad_task_or_policy_cannot_hide_among_good_ones():
    blind = {("replay", False): 19}
    tasks = [each for task in "abcd" for each in probes(task=task)] + probes(blind, "pour")
    assert "for the task pour" in assess(tasks).reasons[0]
    names = [f"policy2vec/{each}" for each in "abcde"]
    policies = [each for name in names for each in probes(blind if name == names[-1] else {}, projection=name)]
    assert "for the signal policy2vec/e" in assess(policies, projections=names).reasons[0]
    assert "of f's own" in assess(policies[:120], projections=[names[0], "policy2vec/f"]).reasons[0]


def test_an_operators_episodes_alone_cannot_make_a_run_trusted():
    scripted = [replace(each, scene=replace(each.scene, checkpoint=None)) for each in probes()]
    assert assess(scripted).verdict == "unchecked" and "that a policy produced" in assess(scripted).reasons[0]
    assert "for the policies' own rollouts" in assess(4 * scripted + probes({("replay", True): 2})).reasons[0]


def test_replay_of_a_policy_that_uses_feedback_is_never_trusted():
    assert assess(probes(), reacting=["act"]).verdict == "unchecked"


def test_scenes_and_horizons_that_no_check_resembles_leave_a_run_unchecked():
    assert "looks like the scenes of pick" in assess(probes(), unseen=["pick"]).reasons[0]
    assert [assess(probes(), horizons={"pick": each}).verdict for each in (1.5, 4)] == ["trusted", "unchecked"]


def test_a_few_real_trials_may_disagree_by_chance_and_many_may_not():
    rows = [("pick", real, 1 - real) for real in (0.35, 0.45, 0.55, 0.65)] + [("pour", 0.5, 0.5)]
    assert [len(list(trust.of_real_results(compare(rows), trials))) for trials in (5, 40)] == [0, 1]


def chosen(verdict, *flags, successes=(("c", 36), ("a", 34), ("b", 10))):
    scores = [Score("act", name, "pick", 40, 0, count / 40, 0, 1, None, False, None) for name, count in successes]
    predicted = np.array([np.arange(40) < count for _, count in successes], float)
    outcomes = Outcomes(predicted, predicted * np.nan, np.zeros(40, int))
    return choose(ranking(scores), outcomes, trust.Trust(verdict, []), list(flags))


def test_only_a_trusted_run_names_a_winner_and_never_an_unsafe_or_useless_one():
    assert chosen("trusted").winner == {"checkpoint": "act/c", "tied_with": ["act/a"]}
    assert chosen("trusted").groups == [["act/c", "act/a"], ["act/b"]]
    assert chosen("trusted", Flag("act/c", "violent", "policy", "")).winner == {"checkpoint": "act/a", "tied_with": []}
    assert chosen("unchecked").winner is chosen("trusted", successes=[("a", 0), ("b", 0)]).winner is None
    passed = asdict(chosen("trusted", Flag("act/c", "violent", "policy", "")))
    said = headline(passed | {"trust": {"verdict": "trusted"}, "promotion": None, "not_ranked": [{}]})
    assert "act/a is the winner. Passed over for a safety flag: act/c. It leaves out 1 of 4" in said
    untrusted = chosen("untrusted")
    assert [(each.checkpoint, each.rank) for each in untrusted.ranking] == [("a", None), ("b", None), ("c", None)]
    assert not (untrusted.winner or untrusted.groups or untrusted.comparisons)
