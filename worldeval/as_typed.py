"""Reading YAML as it was typed."""

from collections import Counter
from itertools import chain
from typing import Any, cast

import yaml

from worldeval.limits import CONFIG_VALUES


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

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Counts values, since a few lines of aliases can stand for billions, or for themselves."""
        is_alias, node = self.check_event(yaml.AliasEvent), cast(Any, super().compose_node(parent, index))
        if not is_alias:
            inner = chain(*node.value) if node.id == "mapping" else node.value if node.id == "sequence" else ()
            node.size = 1 + sum(each.size for each in inner)
        if getattr(node, "size", CONFIG_VALUES + 1) > CONFIG_VALUES:
            raise yaml.MarkedYAMLError(problem=f"it has over {CONFIG_VALUES:,} values", problem_mark=node.start_mark)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        counts = Counter(str(name.value) for name, _ in node.value)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise yaml.MarkedYAMLError(problem=f"{repeated[0]} is given twice", problem_mark=node.start_mark)
        return super().construct_mapping(node, deep)


for _kind in ("int", "float"):
    Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda loader, node: _Number(node.value))
