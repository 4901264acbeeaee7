"""The wheel, built from a copy of the checkout, and run away from it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import small

ROOT = Path(__file__).parents[2]
PARTS = "worldeval", "flows", "tasks", "models"


def test_the_wheel_holds_every_file_and_gives_the_checkouts_results(finished, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in PARTS:
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = (each.relative_to(source) for name in PARTS for each in (source / name).rglob("*") if each.is_file())
    expected = {f"worldeval/{each}".replace("worldeval/worldeval/", "worldeval/") for each in files}
    pip = sys.executable, "-m", "pip", "--quiet"
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    held = set(zipfile.ZipFile(wheel).namelist())
    assert expected - held == {"worldeval/models/wan_mini.yaml"} and any(each.endswith("LICENSE") for each in held)

    subprocess.run([*pip, "install", "--no-deps", "--target", site, wheel], check=True)
    root = small.copy(finished, tmp_path)
    shutil.rmtree(root / ".worldeval/store/videos")
    away = {"cwd": root, "env": os.environ | {"PYTHONPATH": f"{site}:{ROOT / 'tests'}"}, "check": True}
    subprocess.run([sys.executable, "-c", f"import worldeval; assert {str(site)!r} in worldeval.__file__"], **away)
    done = subprocess.run([site / "bin/worldeval", "run", "worldeval.yaml"], stderr=subprocess.PIPE, **away)
    assert b"leaked" not in done.stderr and b"Warning" not in done.stderr
    assert small.computed(root)["generate"] == 12 and small.findings(root) == small.findings(finished)
