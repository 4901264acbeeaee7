"""A project's `prefect.yaml`."""

from pathlib import Path

import jinja2
import yaml

from worldeval.errors import WorldEvalError
from worldeval.names import slug


def write(config: Path, title: str) -> Path:
    """Beside the config, unless there is one."""
    if not (path := config.with_name("prefect.yaml")).exists():
        template = jinja2.Template(
            Path(__file__).with_name("prefect.yaml.jinja").read_text(), keep_trailing_newline=True
        )
        path.write_text(template.render(name=slug(title), config="{{ $PWD }}/" + config.name), encoding="utf-8")
    return path


def pool(path: Path) -> str:
    """The work pool of its deployments, all of which must be WorldEval's."""
    try:
        deployments = yaml.safe_load(path.read_bytes())["deployments"]
        (name,) = {each["work_pool"]["name"] for each in deployments}
        if all(each["entrypoint"].startswith("worldeval.flows.") for each in deployments):
            return str(name)
        fault = "it has other flows"
    except yaml.YAMLError as error:
        fault = str(error)
    except KeyError, TypeError, ValueError, AttributeError:
        fault = "each needs an `entrypoint` and the same `work_pool`"
    raise WorldEvalError(
        f"{path} does not list WorldEval's deployments: {fault}. Move it away, and a new one is written."
    )
