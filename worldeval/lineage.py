"""What is logged of the code and the settings behind a result."""

import re
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from worldeval.config import HIDDEN, Config
from worldeval.store import key

SECRETS = "(api|access|secret|private)_?key|token|secret|passw(or)?d|auth|authorization|credential"
SECRET = rf"^key$|(^|_)(?<!pad_)(?<!eos_)(?<!bos_)({SECRETS})s?$"


@cache
def code() -> dict[str, str]:
    """As MLflow's tags. The hash of the source tells apart two installs of one version."""
    package = Path(__file__).parent
    folders = package, *(each for each in sorted(package.iterdir()) if each.is_symlink())
    files = sorted({file for folder in folders for file in folder.rglob("*.py")})
    tags = {"code_version": f"{version('worldeval')}+{key([each.read_bytes().hex() for each in files])[:12]}"}
    if (package.parent / ".git").exists():
        head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=package, capture_output=True, text=True)
        tags["mlflow.source.git.commit"] = head.stdout.strip()
    return tags


def public(text: str) -> str:
    """Without the login and the query of any address in it."""
    return re.sub(r"(\w://)(?:[^/\s]*@)?([^?\s]*)(?:\?\S*)?", r"\1\2", text)


def _is_secret(name: str) -> bool:
    return bool(re.search(SECRET, re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()))


def _hidden(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {inner: _hidden(each, str(inner)) for inner, each in value.items()}
    if isinstance(value, list):
        return [_hidden(each, name) for each in value]
    if not isinstance(value, str):
        return value
    if value and _is_secret(name):
        return HIDDEN
    # As in a command's `--export=ALL,HF_TOKEN=...`
    assigned = r"([\w-]+)=(?!\$)[^,\s=]+"
    return re.sub(assigned, lambda each: f"{each[1]}={HIDDEN}" if _is_secret(each[1]) else each[0], public(value))


def settings(config: Config) -> dict[str, Any]:
    """All of them, with no secret. Keys belong in the environment, but options or an address may hold one."""
    found = config.model_dump(mode="json")
    for policy in found["policies"]:
        policy["options"] = _hidden(policy["options"])
    for section, name in (("judge", "base_url"), ("generate", "ray"), ("train", "launcher")):
        found[section][name] = _hidden(found[section][name])
    return found
