"""How the report grows with its rollouts: `python benchmarks/report.py` prints a Markdown table.

The evaluations are made up: 100 checkpoints on 5 tasks, with reasons of about 300 characters, like a language model's.
"""

import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from worldeval.report import page

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import browser
import reports

RATES = {f"{policy}/{1000 * step}": step / 55 for policy in ("act", "pi") for step in range(1, 51)}
REASON = " The gripper closes on the cup, lifts it, and sets it down on the plate." * 4
SIZES = {
    "small": (13, 16),
    "large": (25, 192),
}  # frames and pixels of noise, for the testbed's bytes and a real video's
REPEATS = 5
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
FILTER = """() => {
    const start = performance.now(), choice = document.getElementById('disagreement');
    choice.value = 'checkpoints';
    choice.dispatchEvent(new Event('input', {bubbles: true}));
    document.body.offsetHeight;
    return performance.now() - start;
}"""


def measure(folder: Path, rollouts: int, size: str) -> list[str]:
    clip = reports.clip(folder / "clip.mp4", *SIZES[size])
    trials = reports.trials(folder, clip, RATES, rollouts // 500, tuple("abcde"), REASON)
    summary, path, times = reports.summary(trials), folder / "report.html", []
    for _ in range(REPEATS):
        start = time.perf_counter()
        page.write(path, summary, trials)
        written = time.perf_counter() - start
        with browser.opened() as tab:
            tab.goto(path.as_uri())
            loaded, elements = tab.evaluate(PAINTED) / 1000, tab.locator("*").count()
            times.append((written, loaded, tab.evaluate(FILTER) / 1000))
    sizes = f"{rollouts:,}", f"{clip.stat().st_size / 1e3:,.0f} KB", f"{path.stat().st_size / 1e6:.1f} MB"
    return [*sizes, f"{elements:,}", *(f"{median(each):.2f} s" for each in zip(*times, strict=True))]


if __name__ == "__main__":
    print(f"| Rollouts | A video | Page | Elements | Write | Load | Filter |\n|{'---|' * 7}")
    for rollouts, size in (1_000, "small"), (10_000, "small"), (20_000, "small"), (10_000, "large"), (20_000, "large"):
        with TemporaryDirectory() as folder:
            print(f"| {' | '.join(measure(Path(folder), rollouts, size))} |", flush=True)
