"""The camera above the table."""

import numpy as np

from worldeval.testbed.canvas import Canvas
from worldeval.testbed.simulator import State

CAMERA = "cam_high"
RED, BLUE, PURPLE = (222, 48, 52), (44, 96, 226), (150, 50, 200)
GREEN, ORANGE, TEAL = (62, 168, 110), (244, 160, 52), (20, 150, 170)


def render(state: State) -> np.ndarray:
    canvas = Canvas()
    if state.task == "place_cup":
        canvas.disc(state.goal, 7, GREEN)
    elif state.task == "handover_block":
        canvas.box(state.goal, 7, 7, ORANGE)
    elif state.struck:
        canvas.box(state.goal, 6.5, 6.5, (252, 208, 20))
    else:
        canvas.box(state.goal, 5, 5, TEAL)
    canvas.arms(state.arms)
    if state.task == "place_cup":
        canvas.disc(state.item, 4.8, RED)
    elif state.task == "handover_block":
        canvas.box(state.item, 4.2, 4.2, BLUE)
    else:
        canvas.box(state.item + np.array([0, 0.08]), 1.4, 4, (150, 92, 44))
        canvas.box(state.item, 5, 3, PURPLE)
    return canvas.finished(state.arms)
