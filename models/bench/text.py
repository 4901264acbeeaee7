"""The figures, for a terminal."""

import json
from typing import Any

VERDICTS = {True: "met", False: "MISSED", None: "not checked"}


def _number(value: float | None) -> str:
    return "unknown" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _table(rows: dict[str, dict[str, Any]]) -> list[str]:
    cells = {"": list(next(iter(rows.values())))} | {name: list(map(_number, rows[name].values())) for name in rows}
    return ["", *(f"{name:36}" + "".join(f"{cell:>12}" for cell in row) for name, row in cells.items())]


def render(figures: dict[str, Any], as_json: bool) -> str:
    if as_json:
        return json.dumps(figures, indent=1)
    assumed, loop, apart, training = (figures[name] for name in ("assumed", "closed_loop", "difference", "training"))
    rollouts = {
        "Seconds a rollout": figures["seconds_per_rollout"],
        "Rollouts an hour": figures["rollouts_per_hour"],
        "Times stock": figures["times_stock"],
        "Peak memory, GB": figures["peak_memory_gb"],
        "Share of the FLOP floor": figures["share_of_flop_floor"],
        "Checkpoints in a night": figures["checkpoints_per_night"],
        "Closed loop: seconds a clip": loop["seconds_per_clip"],
        "Closed loop: times stock": loop["times_stock"],
        "Closed loop: checkpoints in a night": loop["checkpoints_per_night"],
    }
    samples = {
        "Seconds a training sample": training["seconds_per_sample"],
        "Peak memory, GB": training["peak_memory_gb"],
    }
    lines = [
        f"{figures['model']} in {figures['precision']}, clips of {' x '.join(map(str, figures['clip']))}, on "
        f"{figures['device']} at {_number(figures['matmul_tflops'])} TFLOP/s, with torch {figures['torch']}.",
        *_table(rollouts),
        *_table(samples),
        "",
        *(
            f"{name} is scaled from {steps} steps, not timed in full."
            for name, steps in figures["scaled_from_steps"].items()
        ),
        f"The default's steps are assumed to be {assumed['default_steps']}. In real use, calibration chooses them.",
        f"Assumed too: a night of {assumed['night_hours']} hours, {assumed['rollouts_per_checkpoint']} rollouts a "
        f"checkpoint, and {assumed['clips_per_closed_loop_rollout']} clips a rollout in closed loop.",
        f"Stock draws one rollout at a time and encodes its first frame. Ours draw {figures['batch_size']}, and encode "
        "first frames only in the closed-loop rows.",
        "All include decoding. None includes loading, compiling, the text encoder, the policy, mp4s or the judge.",
        f"At {apart['steps']} guided steps, paper's video differs from stock's by {_number(apart['mean'])} of 255 on "
        f"average and {_number(apart['max'])} at most. Other noise changes it by {_number(apart['other_noise'])}.",
        "",
        "Targets (wan-mini's are for a CPU, and wan-14b's for one H100):",
        *(
            f"  {each['figure']} is {_number(each['value'])}; {each['bound']} {each['limit']}: {VERDICTS[each['met']]}"
            for each in figures["targets"]
        ),
    ]
    return "\n".join(lines)
