"""Tables for spreadsheets."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from phytoscope.text import cell


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # the mark tells Excel the encoding
        csv.writer(file).writerows([cell(value) for value in row] for row in (header, *rows))
