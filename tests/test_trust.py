"""From the verdicts of the self-checks, to what a run may conclude."""

from pathlib import Path

import numpy as np
import pytest

from worldeval.records import Episode, Flag, Verdict
from worldeval.stats import trust
from worldeval.stats.agreement import Agreement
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
            Episode("", 5, 5, (), 1, None, task=task, success=success),
            Path(),
            Verdict("unscored" if count is None else "success" if number < count else "failure", "", ""),
        )
        for (control, success), count in (SOUND | dict(changes)).items()
        for number in range(20)
    ]


def assess(found, inapplicable=(), projections=("action",), reacting=()):
    checks = Checks(found, dict(inapplicable), list(projections))
    return trust.assess(list(trust.of_checks(checks)), list(trust.gaps(checks, list(reacting))))


@pytest.mark.parametrize(
    ("changes", "verdict", "reason"),
    [
        ({}, "trusted", None),
        ({("replay", False): 19, ("shuffled", True): 19}, "untrusted", "does not follow its signal"),
        ({("replay", False): 9}, "untrusted", "only 75% of held-out recordings their true outcome"),
        ({("shuffled", True): 6}, "untrusted", "30% of signals from another scene"),
        ({("frozen", True): 3}, "untrusted", "15% of videos in which the robot holds still"),
        ({("judge", False): 8, ("shuffled", True): 8}, "untrusted", "The judge is right about only 80%"),
        ({("replay", False): None}, "unchecked", "There is no replay check. Fewer than 10 held-out failures"),
    ],
)
def test_each_check_decides_with_its_own_reason(changes, verdict, reason):
    found = assess(probes(changes))
    assert found.verdict == verdict and (reason in found.reasons[0] if reason else not found.reasons)


def test_a_check_that_cannot_apply_does_not_stand_in_the_way():
    found = [each for each in probes() if each.control != "frozen"]
    assert assess(found).verdict == "unchecked" and assess(found, {"frozen": "No latent."}).verdict == "trusted"
    assert Checks(found, {"frozen": "No latent."}, ["action"]).figure("frozen") is None


def test_one_bad_task_or_policy_cannot_hide_among_good_ones():
    blind = {("replay", False): 19}
    tasks = [each for task in "abcd" for each in probes(task=task)] + probes(blind, "pour")
    assert "for the task pour" in assess(tasks).reasons[0]
    names = [f"policy2vec/{each}" for each in "abcde"]
    policies = [each for name in names for each in probes(blind if name == names[-1] else {}, projection=name)]
    assert "for the signal policy2vec/e" in assess(policies, projections=names).reasons[0]
    assert "of f's own" in assess(policies[:120], projections=[names[0], "policy2vec/f"]).reasons[0]


def test_replay_of_a_policy_that_uses_feedback_is_never_trusted():
    assert assess(probes(), reacting=["act"]).verdict == "unchecked"


def test_scenes_that_no_check_resembles_leave_a_run_unchecked():
    (reason,) = trust.gaps(Checks(probes(), {}, ["action"], ["pour"]), [])
    assert "looks like the scenes of pour" in reason


def test_a_few_real_trials_may_disagree_by_chance_and_many_may_not():
    assert [len(list(trust.of_real_results(Agreement(0.9, 0.1, 0.25), trials))) for trials in (5, 40)] == [0, 1]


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
    untrusted = chosen("untrusted")
    assert [(each.checkpoint, each.rank) for each in untrusted.ranking] == [("a", None), ("b", None), ("c", None)]
    assert not (untrusted.winner or untrusted.groups or untrusted.comparisons)
