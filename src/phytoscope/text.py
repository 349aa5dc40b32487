"""Keeping file and class names as text, in a terminal and in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"'*(\s*[=+@-]|[\t\r])")
FOR_EXCEL, FOR_PROGRAMS = "utf-8-sig", "utf-8"  # Excel needs the mark that trips other readers


def printable(line: str) -> str:
    """A name cannot move the terminal's cursor or forge a line."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], line)


def cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unguarded(value: str) -> str:
    """Undoes `cell`."""
    return value.removeprefix("'") if _FORMULA.match(value) else value


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Sequence[object]], encoding: str = FOR_EXCEL) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, header))
        writer.writerows(map(cell, row) for row in rows)
