"""Showing an evaluation: as files, as a page and on a terminal."""


def figure(value: float | None, digits: int = 2, missing: str = "-") -> str:
    return missing if value is None else f"{value:.{digits}f}"
