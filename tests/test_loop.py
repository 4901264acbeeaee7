"""The loop between a policy and a world, with a world that draws what it is told."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from recordings import episodes, write_aloha

from worldeval.config import ClipConfig
from worldeval.datasets.body import Body
from worldeval.datasets.clips import Cutter
from worldeval.errors import CheckpointError
from worldeval.policies import loop
from worldeval.policies.client import Facts
from worldeval.records import Episode

RNG = np.random.default_rng(0)


def recorded(states, actions):
    recording = SimpleNamespace(states=lambda: states, actions=lambda: actions)
    return Episode("", len(states), 10, (), actions.shape[1], recording)


def body_of(respond, commands):
    def episode():
        actions, states = commands(), [RNG.normal(size=3)]
        for action in actions[:-1]:
            states.append(respond(states[-1], action))
        return recorded(np.array(states), actions)

    *seen, unseen = (episode() for _ in range(6))
    return Body.fitting(unseen, seen), unseen.recording.states(), unseen.recording.actions()


def wandering():
    return RNG.normal(size=(200, 3)).cumsum(0) / 10


@pytest.mark.parametrize(
    ("respond", "commands"),
    [
        (lambda state, action: action, wandering),
        (lambda state, action: 0.7 * state + 0.3 * (57 * action[::-1] + 9), wandering),
        (lambda state, action: state + 0.05 * action, lambda: RNG.normal(size=(200, 3))),
        (lambda state, action: np.r_[state[:2] + action[:2], action[2] > 0], lambda: RNG.choice([-1.0, 1], (200, 3))),
        (lambda state, action: 1.0 * (action < 0.2), lambda: RNG.choice([-3, 0.1, 0.3, 0.4], (200, 3))),
    ],
    ids=[
        "position",
        "lagging, in other units and order",
        "relative",
        "relative with a switch for a gripper",
        "switches",
    ],
)
def test_the_state_follows_from_the_actions(respond, commands):
    body, states, actions = body_of(respond, commands)
    assert not body.unknown.any()
    np.testing.assert_allclose(body.follow(states[0], actions[:-1]), states[1:], atol=1e-3)


def test_an_action_that_is_the_present_state_is_taken_for_a_position():
    *seen, unseen = (recorded(each, each) for each in [wandering() for _ in range(6)])
    body, states = Body.fitting(unseen, seen), unseen.recording.states()
    assert not body.unknown.any()
    np.testing.assert_allclose(body.follow(states[0], states), states, atol=0.05)


def test_resting_stops_a_relative_arm_and_keeps_its_grip():
    body = body_of(lambda state, action: np.r_[state[:2] + action[:2], action[2]], lambda: RNG.normal(size=(99, 3)))[0]
    assert body.resting(np.array([0.3, -0.2, 1])).tolist() == [0, 0, 1]


def test_a_force_is_unknown_and_an_idle_joint_is_not():
    body = body_of(lambda state, action: np.r_[action[0], RNG.normal(), 1e-4 * RNG.normal()], wandering)[0]
    assert np.flatnonzero(body.unknown).tolist() == [1]


class Watcher:
    """In place of a policy's client. It notes what it is shown, and counts its steps in its actions."""

    def __init__(self, horizon, history=1, cameras=("top",), heeds=0):
        self.facts = Facts(cameras=cameras, horizon=horizon, history=history, fps=None, actions={})
        self.shown, self.heeds = [], heeds

    def check(self, scene):
        pass

    def answers(self, rows):
        for row in rows:
            self.shown.append(row)
            actions = np.repeat(row[2] + np.arange(1.0, self.facts.horizon + 1)[:, None], 2, axis=1)
            yield actions + self.heeds * row[0].sum(), -actions


@pytest.fixture
def scene(tmp_path):
    write_aloha(tmp_path / "episode_0.hdf5", count=21, fps=10)
    return episodes(tmp_path)[0]


def driven(watcher, scene, stride=1, seconds=1, signal="action"):
    """Each drawn frame has 10 times its signal in the left tile, and 1 more in the right."""
    cutter, told = Cutter(("wrist", "top"), 16, 16, 5, stride / 10, 1, True), []

    def draw(signals):
        told.extend(signals[0, :, 0].tolist())
        return (10 * abs(signals[..., :1, None, None]) + np.arange(32)[:, None] // 16 + np.zeros((16, 1, 3))).astype(
            "u1"
        )

    commanded = Body(np.array([[0, 1], [0, 0], [1, 1], [0, 0]]), np.full((2, 2), np.nan), np.zeros(2))
    loop.drive(watcher, [scene], cutter, commanded, seconds, signal, draw)
    return told


def test_the_policy_sees_its_own_camera_of_the_latest_frame_at_the_recorded_size(scene):
    watcher = Watcher(4)
    assert driven(watcher, scene) == list(range(1, 11))
    states, _, seeds, views = zip(*watcher.shown, strict=True)
    assert seeds == (0, 4, 8) and {view.shape for view in views} == {(32, 48, 3)}
    assert np.array_equal(views[0], scene.recording.images("top", [0])[0])
    assert [np.unique(view).tolist() for view in views[1:]] == [[41], [81]]
    assert [state[0] for state in states] == [0, 4, 8]


def test_a_history_reaches_back_over_earlier_chunks(scene):
    driven(watcher := Watcher(2, history=3), scene)
    assert [row[3][:, -1, -1, 2].tolist() for row in watcher.shown[:3]] == [[200] * 3, [200, 11, 21], [21, 31, 41]]


def test_a_chunk_that_ends_within_a_frame_rests_there_and_latents_drive_policy2vec(scene):
    assert driven(Watcher(5), scene, stride=2) == [1.5, 3.5, 5, 6.5, 8.5, 10]
    assert driven(Watcher(5), scene, seconds=0.3, signal="policy2vec") == [-1, -2, -3]


def test_a_policy_is_refused_only_for_an_input_that_it_uses_and_cannot_be_given(scene):
    cutter, body = Cutter.fitting(ClipConfig(), [scene], 0.4), Body.fitting(scene, [scene])
    blind = replace(body, unknown=np.array([0, 1.0]))
    loop.require_inputs(Watcher(4), scene, cutter, blind)
    loop.require_inputs(Watcher(4, heeds=1), scene, cutter, body)
    with pytest.raises(CheckpointError, match=r"numbers \[1\] do not follow"):
        loop.require_inputs(Watcher(4, heeds=1), scene, cutter, blind)
    with pytest.raises(CheckpointError, match="camera wrist, which is not drawn"):
        loop.require_inputs(Watcher(4, cameras=("wrist",)), scene, cutter, body)
