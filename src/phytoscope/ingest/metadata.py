"""Columns such as farm, season or plot: from tables, or from named levels of folders."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from phytoscope.errors import UserError
from phytoscope.ingest import paths
from phytoscope.ingest.classes import class_key
from phytoscope.ingest.readers.parsing import text
from phytoscope.ingest.records import Kind, Problems, Record
from phytoscope.store import Photo, column_key

CLASS_LEVEL = "class"


def from_records(file: str, records: Iterable[Record], problems: Problems) -> dict[str, str]:
    """A column with two values for one photo says nothing of it. In a table of boxes, it describes each box."""
    first: dict[str, tuple[str, Record]] = {}
    unclear = set()
    for record in records:
        for column, value in record.metadata:
            known, source = first.setdefault(column, (value, record))
            if class_key(known) != class_key(value):
                unclear.add(column)
                if source.boxes is None:
                    claims = f"its {column} is {known} in {source.source} and {value} in {record.source}"
                    problems.add(file, Kind.ANNOTATIONS_DISAGREE, f"{claims}, so it has none. Keep one.")
    return {column: value for column, (value, _) in first.items() if column not in unclear}


def from_levels(members: dict[str, str], levels: str, required: bool = True) -> dict[str, dict[str, str]]:
    """Each file's columns, from the innermost folders of its whole path. Nothing, if they need not and do not fit."""
    names = [column_key(name) for name in levels.strip("/").split("/")]
    folders = {
        file: [part for part in paths.place(paths.folder_of(text(member))) if not paths.split_named(part)]
        for file, member in members.items()
    }
    depth = max(len(names), Counter(map(len, folders.values())).most_common(1)[0][0]) if folders else 0
    misfits = [file for file, parts in folders.items() if len(parts) != depth]
    if misfits and (required or len(misfits) < len(folders)):
        raise UserError(
            f"{misfits[0]} does not lie in folders like {levels}, as the levels say that every photo does. "
            "Move it, or change the levels."
        )
    return (
        {}
        if misfits
        else {file: dict(zip(names, parts[-len(names) :], strict=True)) for file, parts in folders.items()}
    )


def in_one_spelling(photos: list[Photo]) -> list[Photo]:
    """`North` and `north` are one farm, or a held-out farm would also train."""
    votes = Counter(pair for photo in photos for pair in photo.metadata)
    spelling: dict[tuple[str, str], str] = {}
    for column, value in sorted(votes, key=lambda pair: (-votes[pair], pair)):
        spelling.setdefault((column, class_key(value)), value)
    return [
        replace(
            photo, metadata=tuple(sorted((name, spelling[name, class_key(value)]) for name, value in photo.metadata))
        )
        if photo.metadata
        else photo
        for photo in photos
    ]
