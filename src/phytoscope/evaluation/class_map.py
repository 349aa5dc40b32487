"""Which class of another collection is which class of a model."""

import csv
import io
from pathlib import Path

from phytoscope.errors import UserError
from phytoscope.ingest.classes import class_key
from phytoscope.ingest.readers.parsing import BrokenFileError, parse_text

MAX_BYTES = 10_000_000


def _pairs(path: Path, theirs: set[str], ours: set[str]) -> list[tuple[str, str]]:
    """The rows that name one of their classes. Separator and column order are whichever makes most rows fit."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. A class map has one row per class.")
    try:
        content = parse_text(path.read_bytes())
        tables = [
            list(csv.reader(io.StringIO(content, newline=""), delimiter=mark, skipinitialspace=True))
            for mark in ",;\t|"
        ]
    except (BrokenFileError, csv.Error) as error:
        raise UserError(f"{path} cannot be read ({error}). Save it as CSV in UTF-8.") from error
    readings = []
    for table in tables:
        rows = [[class_key(cell) for cell in row if cell.strip()] for row in table]
        pairs = [(row[0], row[1]) for row in rows if len(row) > 1]
        readings += [pairs, [(second, first) for first, second in pairs]]
    best = max(readings, key=lambda pairs: sum(source in theirs and target in ours for source, target in pairs))
    if not any(source in theirs and target in ours for source, target in best):
        raise UserError(
            f"No row of {path} pairs a class of the folder with one of the model. Write two columns: theirs, ours."
        )
    return [(source, target) for source, target in best if source in theirs]


def class_map(path: Path | None, theirs: list[str], ours: list[str]) -> dict[str, str]:
    """Their classes that the model knows, by the map or else by name."""
    known = {class_key(name): name for name in ours}
    targets: dict[str, str] = {}
    for source, target in _pairs(path, set(map(class_key, theirs)), set(known)) if path else ():
        if targets.setdefault(source, target) != target:
            raise UserError(f"{path} maps {source!r} to both {targets[source]!r} and {target!r}. Keep one of the rows.")
    wanted = {name: targets.get(class_key(name), class_key(name)) for name in theirs}
    return {name: known[target] for name, target in wanted.items() if target in known}
