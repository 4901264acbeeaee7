"""`worldeval bench` for a host that has only torch, diffusers, transformers, peft and DeepSpeed."""

import argparse
import sys

from worldeval.errors import WorldEvalError
from worldeval.models.bench.figures import measure
from worldeval.models.bench.shapes import SHAPES
from worldeval.models.bench.text import render

parser = argparse.ArgumentParser("python -m worldeval.models.bench", description=__doc__)
parser.add_argument("--model", choices=SHAPES, default="wan-mini")
parser.add_argument("--steps", type=int, help="The default's steps, which calibration would choose.")
parser.add_argument("--json", action="store_true", help="Print one JSON document.")
options = parser.parse_args()
try:
    print(render(measure(options.model, options.steps), options.json))
except (WorldEvalError, OSError) as error:
    sys.exit(f"Error: {error}")
