"""`worldeval serve`: Prefect, a worker, MLflow and the reports, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from worldeval import lineage
from worldeval.config import Config, load
from worldeval.errors import WorldEvalError
from worldeval.lab import deployments
from worldeval.progress import say

HOST = "127.0.0.1"
PREFECT = sys.executable, "-m", "prefect", "--no-prompt"
START_SECONDS, STOP_SECONDS = 180, 30
SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
SETTINGS = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # several idle processes, for features that are not used
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_WORKER_QUERY_SECONDS": "2",
}


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With all that it started."""
    if process.returncode == 0:
        return
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(STOP_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _answers(address: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(address, trust_env=False).is_success
    return False


class Services(ExitStack):
    """Processes that stop in the reverse of their order, each with a log of its own."""

    def __init__(self, folder: Path, logs: Path) -> None:
        super().__init__()
        self.env, self._folder, self._logs = SETTINGS | dict(os.environ) | {"PWD": str(folder)}, folder, logs
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        logs.mkdir(parents=True, exist_ok=True)

    def _spawn(self, name: str, command: tuple[object, ...], **env: str) -> subprocess.Popen[bytes]:
        with (self._logs / f"{name}.log").open("w") as log:
            words, env = list(map(str, command)), self.env | env
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=env,
                cwd=self._folder,
                start_new_session=True,
            )
        self.callback(_stop, process)
        return process

    def _failed(self, name: str) -> WorldEvalError:
        last = "\n".join((log := self._logs / f"{name}.log").read_text(errors="replace").splitlines()[-3:])
        return WorldEvalError(f"The {name} failed: {lineage.public(last)}\nIts log is {log}.")

    def call(self, name: str, *command: object, check: bool = True) -> None:
        if self._spawn(name, command).wait() and check:
            raise self._failed(name)

    def start(self, name: str, *command: object, **env: str) -> None:
        self._running[name] = self._spawn(name, command, **env)

    def watch(self, until: Callable[[], bool]) -> None:
        while not until():
            if stopped := [name for name, each in self._running.items() if each.poll() is not None]:
                raise self._failed(stopped[0])
            time.sleep(0.3)

    def wait_for(self, name: str, address: str) -> None:
        end = time.monotonic() + START_SECONDS
        self.watch(lambda: _answers(address) or time.monotonic() > end)
        if not _answers(address):
            raise self._failed(name)


def _free(port: int, option: str) -> int:
    try:
        with socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise WorldEvalError(f"The port {port} is taken. Stop what uses it, or choose another {option}.") from error


def serve(path: Path, prefect_port: int, mlflow_port: int, reports_port: int) -> None:
    """Until it is interrupted or terminated. A port of 0 is any free one."""
    config, path = load(path, Config), path.absolute()
    pool = deployments.pool(deployments.write(path, config.title))
    for each in SIGNALS:
        signal.signal(each, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Services(path.parent, config.state / "logs/serve") as services:
        (config.state / ".gitignore").write_text("*\n")
        env, health = services.env, {}
        if not env.get("PREFECT_API_URL"):
            port = _free(prefect_port, "--prefect-port")
            api = env["PREFECT_API_URL"] = f"http://{HOST}:{port}/api"
            health["prefect-server"] = f"{api}/health"
            start = "server", "start", "--host", HOST, "--port", port
            services.start("prefect-server", *PREFECT, *start, PREFECT_HOME=str(config.state / "prefect"))
        if not env.get("MLFLOW_TRACKING_URI"):
            port = _free(mlflow_port, "--mlflow-port")
            # Artifacts are plain files, so that a run finds them whether or not this server is up.
            files = "--no-serve-artifacts", "--default-artifact-root", config.artifacts.as_uri()
            options = "--backend-store-uri", config.database, "--host", HOST, "--port", port, "--workers", 1
            services.start("mlflow-server", sys.executable, "-m", "mlflow", "server", *options, *files)
            env["MLFLOW_TRACKING_URI"] = f"http://{HOST}:{port}"
            health["mlflow-server"] = f"http://{HOST}:{port}/health"
        if not env.get("WORLDEVAL_REPORTS_URL"):
            port = _free(reports_port, "--reports-port")
            services.start(
                "reports-server", sys.executable, "-m", "worldeval.lab.reports", config.root / "results", port
            )
            env["WORLDEVAL_REPORTS_URL"] = f"http://{HOST}:{port}"
        say("Starting the servers")
        for name, address in health.items():
            services.wait_for(name, address)
        # This fails where the pool exists. Any other fault shows in the next step.
        services.call("pool", *PREFECT, "work-pool", "create", pool, "--type", "process", check=False)
        services.call("deploy", *PREFECT, "deploy", "--all")
        services.start("worker", *PREFECT, "worker", "start", "--pool", pool, "--limit", 1)
        addresses = {
            "Prefect": env["PREFECT_API_URL"].rstrip("/").removesuffix("/api"),
            "MLflow": env["MLFLOW_TRACKING_URI"],
            "Reports": f"{env['WORLDEVAL_REPORTS_URL'].rstrip('/')}/latest/report.html",
        }
        print(*(f"{name}: {lineage.public(each)}" for name, each in addresses.items()), sep="\n", flush=True)
        say("Ctrl-C stops it all.")
        try:
            services.watch(lambda: False)
        finally:
            say("Stopping")
            for each in SIGNALS:  # a second one would leave some running
                signal.signal(each, signal.SIG_IGN)
