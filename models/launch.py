"""Starting the ranks of a fine-tune, and following them."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from worldeval.config import TrainConfig
from worldeval.errors import WorldEvalError
from worldeval.models.job import Job


def rank_count(settings: TrainConfig) -> int:
    gpus = torch.cuda.device_count()
    ranks = settings.ranks or max(1, gpus)
    if 0 < gpus < ranks and not settings.launcher:
        raise WorldEvalError(f"train.ranks is {ranks}, and each rank needs a GPU of its own. Set it to {gpus} or less.")
    if settings.batch_size % ranks:
        raise WorldEvalError(
            f"train.batch_size ({settings.batch_size}) cannot be shared among {ranks} ranks. "
            "Make it a multiple of that, or set train.ranks."
        )
    return ranks


def torchrun(ranks: int) -> list[str]:
    """The launcher for this machine alone."""
    local = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    return [*local, f"--nproc-per-node={ranks}", "-m"]


def _cause(log: Path, job: Job) -> str:
    if shutil.disk_usage(job.resume).free < 2**20:  # then the log cannot say so
        return "the disk is full."
    lines = log.read_text(errors="replace").splitlines()
    cause = next((line for line in lines if "Error: " in line and "ChildFailed" not in line), "a rank was killed.")
    cure = " If memory ran out, set train.zero_stage to 3, or lower train.micro_batch_size or the clip's size."
    return cause + cure * bool(re.search("killed|[Mm]emory", cause))


def launch(job: Job) -> Iterator[int]:
    """Run or resume `job`, yielding the number of each step as it is done."""
    ranks = rank_count(job.settings)
    torch.cuda.empty_cache()  # what earlier stages left would be lost to the first rank
    job.resume.mkdir(parents=True, exist_ok=True)
    spec, log = job.resume / "job.json", job.resume / "train.log"
    spec.write_text(job.model_dump_json(), encoding="utf-8")
    launcher = list(map(os.path.expandvars, job.settings.launcher)) or torchrun(ranks)
    command = [*launcher, "worldeval.quick", "worldeval.models.train:main", str(spec)]
    threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // ranks))}
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, env=os.environ | threads
        ) as process,
    ):
        try:
            # A launcher may put the machine's name before a line.
            yield from (int(step) for line in process.stdout or () for step in re.findall(r"\bstep (\d+)$", line))
        except BaseException:
            process.terminate()
            raise
    if process.returncode:
        raise WorldEvalError(
            f"Training stopped: {_cause(log, job)}\nThe log is {log}. The next run resumes from the last save."
        )
    if not job.output.exists():
        raise WorldEvalError(f"train.launcher ended without an adapter. It must wait for the ranks. The log is {log}.")
    shutil.rmtree(job.resume)
