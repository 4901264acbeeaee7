"""What is logged of the code and the settings behind a result."""

import re
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from worldeval.config import Config
from worldeval.store import key

HIDDEN = "HIDDEN"
SECRET = r"(?:^|[\W_])(?:(?:api|access|secret|private)[-_]?key|key|token|secret|password|authorization|credentials?)$"
NOT_SECRET = r"(?:norm|action|state|image|camera|obs|observation|language|task|prompt|latent|input|output)s?_key$"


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


def _hidden(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {inner: _hidden(each, str(inner).lower()) for inner, each in value.items()}
    if isinstance(value, list):
        return [_hidden(each, name) for each in value]
    if value and re.search(SECRET, name) and not re.search(NOT_SECRET, name):
        return HIDDEN
    return public(value) if isinstance(value, str) else value


def settings(config: Config) -> dict[str, Any]:
    """All of them, with no secret. Keys belong in the environment, but options or an address may hold one."""
    found = config.model_dump(mode="json")
    for policy in found["policies"]:
        policy["options"] = _hidden(policy["options"])
    for section, name in (("judge", "base_url"), ("generate", "ray"), ("train", "launcher")):
        found[section][name] = _hidden(found[section][name])
    return found
