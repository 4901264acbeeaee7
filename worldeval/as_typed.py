"""Reading YAML as it was typed."""

from typing import Any

import yaml


class _Number(str):
    """A number as it was typed."""


def with_numbers(value: Any) -> Any:
    """For settings that have no type to be read by."""
    if isinstance(value, dict):
        return {name: with_numbers(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(with_numbers, value))
    return yaml.safe_load(str(value)) if isinstance(value, _Number) else value


class Loader(yaml.SafeLoader):
    """Leaves numbers as text for Pydantic to read, because YAML takes a checkpoint named 000010 for octal 8."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [str(name.value) for name, _ in node.value]
        if repeated := sorted({name for name in keys if keys.count(name) > 1}):
            raise yaml.MarkedYAMLError(problem=f"{repeated[0]} is given twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


for _kind in ("int", "float"):
    Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda loader, node: _Number(node.value))
