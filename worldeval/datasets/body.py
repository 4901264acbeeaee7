"""The robot's state, worked out from the actions that it is given. A video holds no state, and policies need one."""

from dataclasses import dataclass

import numpy as np

from worldeval.records import Episode

SAMPLE = 40  # episodes
MOST_ERROR = 0.5  # over whole episodes, in standard deviations of the state
FIXED = (0, 1, 0, 0)  # source, keep, gain and offset

Track = tuple[np.ndarray, np.ndarray]  # an episode's states, and the actions between them


@dataclass(frozen=True)
class Body:
    """Each number of the state follows one of the action: next = keep * state + gain * action + offset.

    Under position control `keep` is the lag, and near 0. Under relative control it is 1. Fitting these finds the order
    and the units, and a gripper that is absolute on an arm that is not. Every field has a value for each number.
    """

    rule: np.ndarray  # (4, width): which number of the action, keep, gain and offset
    stops: np.ndarray  # (2, width): the only two values of a switch, such as some grippers; NaN for any other
    unknown: np.ndarray  # how far it varies if the actions do not explain it, and it is left as it starts; or else 0

    def follow(self, state: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """From (..., width) and (..., steps, action width), to the state after each step."""
        states, (low, high), (source, keep, gain, offset) = [], self.stops, self.rule
        for command in np.moveaxis(actions[..., source.astype(int)], -2, 0):
            state = keep * state + gain * command + offset
            states.append(state := np.where(np.isnan(low), state, np.where(2 * state > low + high, high, low)))
        return np.stack(states, axis=-2).astype(np.float32)

    def resting(self, action: np.ndarray) -> np.ndarray:
        """The action that holds the robot still after this one."""
        source, keep, gain, _ = self.rule
        relative = source[(keep == 1) & (gain != 0)]
        return np.where(np.isin(np.arange(action.shape[-1]), relative), 0, action)

    def holding(self, state: np.ndarray, action: np.ndarray, span: np.ndarray) -> np.ndarray:
        """The action that keeps the robot in this state. Switches, and what moves nothing, are `action`'s."""
        known = (self.rule[2] != 0) & np.isnan(self.stops[0]) & np.isfinite(state)
        (source, keep, gain, offset), held = self.rule[:, known], action.copy()
        numbers, values = source.astype(int), ((1 - keep) * state[known] - offset) / gain
        for each in np.argsort(-np.abs(values - action[numbers])):  # where several follow one number, the nearest wins
            held[numbers[each]] = values[each]
        return np.where(np.abs(held - action) > span, action, held)  # beyond the actions' span, the rule fitted noise

    def _error(self, tracks: list[Track]) -> np.ndarray:
        misses = np.vstack([self.follow(states[0], actions) - states[1:] for states, actions in tracks])
        return np.sqrt(np.square(misses).mean(0))

    @classmethod
    def fitting(cls, scene: Episode, episodes: list[Episode]) -> Body:
        """To the recorded episodes that have the scene's rate and width of state."""
        width = scene.recording.states().shape[1]
        tracks: list[Track] = []
        for each in episodes:
            if len(tracks) < SAMPLE and each.fps == scene.fps and not each.is_photograph:
                states = each.recording.states()[: each.frames].astype(np.float64)
                if states.shape[1] == width and np.isfinite(states).all():
                    tracks.append((states, each.recording.actions()[: each.frames - 1]))
        if not tracks:
            return cls(np.tile(FIXED, (width, 1)).T, np.full((2, width), np.nan), np.ones(width))
        before, after = (np.vstack([states[part] for states, _ in tracks]) for part in (np.s_[:-1], np.s_[1:]))
        actions = np.vstack([each for _, each in tracks]).astype(np.float64)
        ends, spread = np.stack([after.min(0), after.max(0)]), after.std(0)
        stops = np.where(((after == ends[0]) | (after == ends[1])).all(0) & (spread > 0), ends, np.nan)
        rules = np.stack([_rules(*each, actions) for each in zip(before.T, after.T, strict=True)], axis=2)
        errors = np.stack([cls(rule, stops, spread)._error(tracks) for rule in rules])
        # The noise of an idle joint is explained by nothing, and matters to no policy.
        unknown = errors.min(0) > MOST_ERROR * spread.clip(0.05 * np.median(spread[spread > 0].tolist() or 1))
        simplest = (errors <= errors.min(0) + 1e-4 * spread).argmax(0)
        return cls(rules[np.where(unknown, 0, simplest), :, np.arange(width)].T, stops, unknown * spread)


def _residual(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - known @ np.linalg.lstsq(known, values)[0]


def _source(known: np.ndarray, after: np.ndarray, actions: np.ndarray) -> int:
    """The number of the action that explains most of what `known` does not."""
    wanted, given = _residual(known, after), _residual(known, actions)
    return int((np.square(wanted @ given) / np.square(given).sum(0).clip(1e-12)).argmax())


def _rules(before: np.ndarray, after: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """For one number of the state, by preference: fixed, relative, a switch, a position with a lag, and one without."""
    known = np.column_stack([before, np.ones(len(before))])
    command = actions[:, source := _source(known, after, actions)]
    step = np.linalg.lstsq(command[:, None], after - before)[0][0]
    keep, offset, gain = np.linalg.lstsq(np.column_stack([known, command]), after)[0]
    levels, places = np.unique(command, return_inverse=True)
    middle, sign = (after.min() + after.max()) / 2, np.sign(gain)
    split = np.bincount(places, sign * (middle - after)).cumsum().argmax()
    switch = source, 0, sign, middle - sign * levels[split : split + 2].mean()
    # Some recorders store the present state as the action, which then tells nothing that the state does not.
    plain = _source(known[:, 1:], after, actions)
    position = plain, 0, *np.linalg.lstsq(np.column_stack([actions[:, plain], known[:, 1]]), after)[0]
    return np.array([FIXED, (source, 1, step, 0), switch, (source, min(keep, 1), gain, offset), position])
