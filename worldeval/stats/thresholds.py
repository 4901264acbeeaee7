"""What a run must meet to be trusted. docs/trust.md explains each."""

from typing import Literal

Control = Literal["judge", "replay", "shuffled", "frozen"]

LEAST_SCENES = 10
LEAST_RIGHT: dict[Control, float] = {"judge": 0.85, "replay": 0.8, "shuffled": 0.75, "frozen": 0.9}
PART_SLACK = 0.15  # for one task or one policy, whose sample is smaller
LEAST_RESPONSE = 0.2  # success with the right signal, less success with another scene's
MOST_UNSCORED = 0.1
MOST_HORIZON = 2  # times the longest recording that is redrawn
MOST_MMRV, MOST_MAE = 0.15, 0.2
NOISE = 0.8  # over the root of the real trials: how far so few may stray by chance
FAILURES = 50  # of each task; docs/studies.md has the measurements
