"""The rule by which a checkpoint replaces the champion."""

from pathlib import Path

import numpy as np
import pytest

from worldeval.records import Checkpoint, Episode, Flag, Rollout, Verdict
from worldeval.stats.promotion import Contest, decide, looks, undecided
from worldeval.stats.trust import Trust, of_judges

OUTCOMES = {"+": "success", "-": "failure", "?": "unscored"}
HALF, MOST = "+" * 20 + "-" * 20, "+" * 36 + "-" * 4


def contest(outcomes):
    """Each checkpoint's outcomes are a sign for each scene that it met, of two tasks in turn."""
    scenes = [Episode(str(n), 2, 1, (), 1, None, task="ab"[n % 2]) for n in range(max(map(len, outcomes.values())))]
    judged = (
        (Rollout(Checkpoint("p", name, Path(), ""), scene, Path()), Verdict(OUTCOMES[sign], "", "judge"))
        for name, signs in outcomes.items()
        for scene, sign in zip(scenes, signs, strict=True)
        if sign != " "
    )
    return Contest(scenes, judged)


def decided(champion="p/old", trust="trusted", flags=(), refused=None, **outcomes):
    candidates = [each for each in (*(f"p/{name}" for name in outcomes), *(refused or ())) if each != champion]
    made = decide(candidates, champion, contest(outcomes), Trust(trust, []), list(flags), refused or {}, 0.05)
    return made.champion, [each.decision for each in made.decisions]


@pytest.mark.parametrize(
    ("old", "new", "decision"),
    [
        (HALF, MOST, "promote"),
        (MOST, HALF, "hold"),
        (HALF * 3, HALF * 3, "hold"),
        (HALF, "+" * 23 + "-" * 17, "inconclusive"),
        (HALF, "+" * 28 + "-" * 12, "promote"),
        (HALF, "?" * 4 + "+" * 24 + "-" * 12, "inconclusive"),  # the same, but its unscored may be failures
        ("+" * 20 + "?" * 4 + "-" * 16, "+" * 28 + "-" * 12, "inconclusive"),  # or the champion's successes
        (MOST, "+" * 20 + "?" * 20, "inconclusive"),  # nor does what is unscored count for holding
    ],
)
def test_a_promotion_holds_even_with_unscored_rollouts_counted_against_it(old, new, decision):
    assert decided(old=old, new=new) == ("p/new" if decision == "promote" else "p/old", [decision])


@pytest.mark.parametrize("trust", ["untrusted", "unchecked"])
@pytest.mark.parametrize("champion", ["p/old", None])
def test_a_run_that_is_not_trusted_promotes_nothing(trust, champion):
    after, made = decided(champion, trust, old=HALF, new=MOST)
    assert after == champion and set(made) == {"inconclusive"}


def test_only_a_flag_against_the_policy_makes_it_unsafe():
    flags = [Flag("p/best", "violent", "policy", ""), Flag("p/good", "collapsed_video", "world_model", "")]
    assert decided(flags=flags, old=HALF, best="+" * 40, good=MOST) == ("p/good", ["unsafe", "promote"])


def test_nothing_is_promoted_over_a_champion_that_was_not_evaluated():
    assert decided(refused={"p/old": "it crashed"}, new=MOST) == ("p/old", ["inconclusive"])


def test_of_two_that_beat_the_champion_the_better_is_promoted():
    assert decided(old=HALF, good=MOST, best="+" * 40) == ("p/best", ["hold", "promote"])


def test_the_first_champion_is_the_best_that_ever_succeeds():
    assert decided(None, old=HALF, new=MOST) == ("p/new", ["hold", "promote"])
    assert decided(None, old="-" * 40) == (None, ["hold"])


def test_among_many_candidates_that_are_no_better_one_is_rarely_promoted():
    rng = np.random.default_rng(0)
    nights = [
        {name: "".join(rng.choice(["+", "-"], 120)) for name in ("old", *map(str, range(10)))} for _ in range(200)
    ]
    assert sum(decided(**each)[0] != "p/old" for each in nights) <= 10


def test_an_early_look_needs_more_evidence_than_the_last():
    old, new = "+" * 10 + "-" * 10, "+" * 17 + "-" * 3
    assert looks(40) == [10, 14, 20, 28, 40] and looks(3) == [3]
    assert decided(old=old, new=new)[1] == ["promote"]
    assert decided(old=old + " " * 60, new=new + " " * 60)[1] == ["inconclusive"]


@pytest.mark.parametrize(
    ("champion", "outcomes", "wanted"),
    [
        ("old", {"old": "+" * 20, "new": "-" * 20}, ""),
        ("old", {"old": "-" * 20, "new": "+" * 20}, ""),
        ("old", {"old": "+-" * 10, "new": "-+" * 10}, "old new"),
        ("old", {"old": "+-" * 20, "new": "-+" * 10}, "new"),  # the champion is ahead already
        ("old", {"old": "-" * 20, "new": "+" * 20, "rival": "+" * 19 + "-"}, "new rival"),  # which is the better?
        ("old", {"old": "+" * 20, "new": "-" * 19 + "?"}, "new"),  # or one lost verdict in ten would cost its trust
        (None, {"new": "+" * 20, "poor": "-" * 20}, ""),
        (None, {"poor": "-" * 20}, "poor"),
    ],
)
def test_only_those_whose_decision_is_open_meet_more_scenes(champion, outcomes, wanted):
    begun = contest({name: signs.ljust(80) for name, signs in outcomes.items()})
    field = [f"p/{name}" for name in outcomes if name != champion]
    assert undecided(field, champion and f"p/{champion}", begun, 0.05) == {f"p/{name}" for name in wanted.split()}


def test_verdicts_from_two_models_are_a_fault():
    assert not list(of_judges(["one"])) and "one and two" in next(of_judges(["one", "two"]))
