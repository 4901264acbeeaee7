"""The worker process of one policy, from outside."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from worldeval.config import PolicyConfig
from worldeval.errors import CheckpointError, WorldEvalError
from worldeval.policies import worker

LOADERS = {name: f"policy_loaders.{name}:Policy" for name in ("lerobot", "openvla", "dexvla", "openpi")}
LOADERS["torch"] = "policy_loaders.hooked:Policy"


class Process:
    """It starts when it is first asked, and again after a fault, which may have left the GPU in any state."""

    def __init__(self, config: PolicyConfig, root: Path, log: Path) -> None:
        self._config, self._root, self._log = config, root, log
        self._running: subprocess.Popen[bytes] | None = None
        log.parent.mkdir(parents=True, exist_ok=True)

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def _start(self) -> subprocess.Popen[bytes]:
        config = self._config
        loader = LOADERS.get(config.loader, config.loader), json.dumps(config.options, default=str)
        command = [str(config.python or sys.executable), worker.__file__, *loader]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        try:
            with self._log.open("a") as errors:
                return subprocess.Popen(command, stderr=errors, cwd=self._root, start_new_session=True, **pipes)
        except OSError as error:
            raise WorldEvalError(f"Cannot start {config.name}'s interpreter ({error}). Fix its `python`.") from error

    def _kill(self) -> None:
        if self._running:
            with suppress(ProcessLookupError):
                os.killpg(self._running.pid, signal.SIGKILL)

    def close(self) -> None:
        self._kill()
        if self._running:
            with suppress(BrokenPipeError), self._running:
                self._running = None

    def ask(self, **request: Any) -> dict[str, np.ndarray]:
        self._running = running = self._running or self._start()
        assert running.stdin and running.stdout
        watchdog = threading.Timer(self._config.timeout_seconds, self._kill)
        watchdog.start()
        try:
            with suppress(BrokenPipeError):
                worker.send(running.stdin, **request)
            answer = worker.receive(running.stdout)
        finally:
            watchdog.cancel()
        if answer and "error" not in answer:
            return answer
        watchdog.join()
        self.close()
        hung = f"it crashed, or gave no answer within timeout_seconds ({self._config.timeout_seconds:g})"
        cause = str(answer.get("error", hung))
        advice = "; `python` must name an interpreter with the policy's packages" * cause.startswith("ModuleNotFound")
        raise CheckpointError(f"{cause}{advice} (see {self._log})")
