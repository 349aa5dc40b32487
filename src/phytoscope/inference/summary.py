"""Predictions counted by plot, farm or any other column."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from phytoscope.errors import UserError, nearest
from phytoscope.inference.predictor import Prediction
from phytoscope.ingest import metadata
from phytoscope.ingest.classes import class_key
from phytoscope.ingest.matching import match_records
from phytoscope.ingest.readers import parsing, table
from phytoscope.ingest.records import Kind as ProblemKind
from phytoscope.ingest.records import Problems
from phytoscope.listing import is_litter
from phytoscope.modelfile import Card, Kind
from phytoscope.store import NOTHING_FOUND, column_key

FOLDER, NO_VALUE = "folder", "(none)"


def column_values(photos: list[Path], column: str, tables: list[Path], levels: str | None) -> dict[str, str]:
    """Each photo's value, from tables, from levels of folders, or its own folder."""
    paths = {photo.absolute().as_posix(): str(photo) for photo in photos}
    columns = {path: {FOLDER: Path(file).parent.as_posix()} for path, file in paths.items()}
    for path, own in metadata.from_levels({path: path for path in paths}, levels).items() if levels else ():
        columns[path] |= own
    records, problems = [], Problems()
    for source in (each for each in tables if not is_litter(each.name)):
        with parsing.user_file(source) as content:
            records += table.read(source.absolute().as_posix(), parsing.parse_text(content)) or []
    for path, its in match_records(records, paths, problems)[0].items():
        columns[path] |= metadata.from_records(paths[path], its, problems)
    if unclear := [
        each for each in problems if each.kind in (ProblemKind.AMBIGUOUS_PHOTO, ProblemKind.ANNOTATIONS_DISAGREE)
    ]:
        raise UserError(unclear[0].message)
    known = {name for own in columns.values() for name in own}
    if column_key(column) not in known:
        raise UserError(
            f"No photo has the column {column}. Did you mean {nearest(column, known)}? Columns come from a CSV in the "
            "folder or given as --metadata, with a filename column; or from --levels."
        )
    return {paths[path]: own.get(column_key(column), NO_VALUE) for path, own in columns.items()}


@dataclass
class _Tally:
    name: str
    photos: int = 0
    unfamiliar: int = 0
    affected: Counter[str] = field(default_factory=Counter)
    lesions: Counter[str] = field(default_factory=Counter)
    times: list[str] = field(default_factory=list)
    positions: list[tuple[float, float]] = field(default_factory=list)


class Summary:
    def __init__(self, column: str, values: dict[str, str], cards: dict[Kind, Card], exif: bool) -> None:
        boxed = cards["detector"].classes if "detector" in cards else []
        self._by_label = "classifier" in cards and not (cards["classifier"].crops and boxed)
        classes = cards["classifier"].classes if self._by_label else boxed
        self._column, self._values, self._boxed, self._exif = column, values, boxed, exif
        self._classes = [name for name in classes if name != NOTHING_FOUND]
        self._tallies: dict[str, _Tally] = {}

    def add(self, prediction: Prediction) -> None:
        value = self._values[prediction.file]
        tally = self._tallies.setdefault(class_key(value), _Tally(value))
        tally.photos += 1
        tally.times += filter(None, [prediction.taken])
        tally.positions += filter(None, [prediction.position])
        if prediction.unfamiliar:
            tally.unfamiliar += 1
        else:
            tally.affected.update(
                {str(prediction.label)} if self._by_label else {box.label for box in prediction.boxes}
            )
            tally.lesions.update(box.label for box in prediction.boxes)

    def _row(self, tally: _Tally) -> dict[str, Any]:
        """Incidence is among the recognised photos. The position is the middle photo's, from south to north."""
        known = tally.photos - tally.unfamiliar
        row: dict[str, Any] = {self._column: tally.name, "photos": tally.photos, "not_recognised": tally.unfamiliar}
        row |= {
            f"{name} incidence": round(tally.affected[name] / known, 4) if known else None for name in self._classes
        }
        row |= {f"{name} boxes": tally.lesions[name] for name in self._boxed}
        if self._exif:
            north, east = sorted(tally.positions)[len(tally.positions) // 2] if tally.positions else (None, None)
            row |= {"first": min(tally.times, default=None), "last": max(tally.times, default=None)}
            row |= {"latitude": north, "longitude": east}
        return row

    def rows(self) -> list[dict[str, Any]]:
        return [self._row(self._tallies[key]) for key in sorted(self._tallies)]
