"""Reading a pickle of NumPy arrays without letting it run code."""

from __future__ import annotations

import pickle
import re
from pathlib import Path
from typing import Any

ALLOWED = r"numpy\.(ndarray|dtype|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))"


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if not re.fullmatch(ALLOWED, f"{module}.{name}"):
            raise pickle.UnpicklingError(f"it holds {module}.{name}, and only arrays are read")
        return super().find_class(module, name)


def unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _Unpickler(file).load()
