"""CSV files, as people save them from a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from worldeval.errors import WorldEvalError
from worldeval.names import matched

Row = dict[str, str]
OUTCOMES = dict.fromkeys(("1", "true", "yes", "y", "success"), True)
OUTCOMES |= dict.fromkeys(("0", "false", "no", "n", "failure", "fail"), False)


def outcome(text: str) -> bool:
    word = matched(text)
    if word not in OUTCOMES:
        raise ValueError(f"success is {text!r}; write 1 or 0, yes or no, or true or false")
    return OUTCOMES[word]


def share(text: str, column: str) -> float:
    if parts := re.fullmatch(r"(\d*[.,]?\d+(?:[eE][+-]?\d+)?)\s*(%|/\s*[1-9]\d*)?", text):
        value = float(parts[1].replace(",", ".")) / (100 if parts[2] == "%" else int((parts[2] or "/1")[1:]))
        if value <= 1:
            return value
    raise ValueError(f"{column} is {text!r}; write it from 0 to 1, or like 75% or 30/40")


def _rows(text: str, needed: tuple[str, ...]) -> Iterator[tuple[int, Row]]:
    """The rows below the header, which is the first row that names the needed columns, with their line numbers."""
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for cells in reader:
            header = [matched(cell).replace(" ", "_") for cell in cells]
            if set(needed) <= set(header):
                if repeated := [name for name in header if name and header.count(name) > 1]:
                    raise ValueError(f"the column {repeated[0]} is there twice")
                for row in filter(lambda row: "".join(row).strip(), reader):
                    if "".join(row[len(header) :]).strip():
                        raise ValueError(f"line {reader.line_num} has more cells than the header; quote a comma")
                    yield reader.line_num, dict(zip(header, map(str.strip, row + [""] * len(header)), strict=False))
                return
    raise ValueError(f"no row names the columns {' and '.join(needed)}")


def read[T](path: Path, needed: tuple[str, ...], parse: Callable[[Row], T]) -> list[T]:
    """What `parse` makes of each row. A ValueError from it is reported with the row's line."""
    parsed = []
    try:
        for line, row in _rows(path.read_text(encoding="utf-8-sig"), needed):
            try:
                if blank := [column for column in needed if not row[column]]:
                    raise ValueError(f"{blank[0]} is blank")
                parsed.append(parse(row))
            except ValueError as error:
                raise ValueError(f"on line {line}, {error}") from error
    except UnicodeError as error:
        raise WorldEvalError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except (OSError, ValueError, csv.Error) as error:
        raise WorldEvalError(f"Cannot read {path}: {error}.") from error
    if not parsed:
        raise WorldEvalError(f"{path} has a header and no rows below it.")
    return parsed
