"""Write the cleaned photos and annotations, with their split, as VOC, COCO, YOLO or CSV."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from phytoscope.errors import UserError
from phytoscope.ingest import options

if TYPE_CHECKING:
    from phytoscope.listing import Entry
    from phytoscope.store import Collection

_SPLIT = Path("build/splits/all.parquet")
_LISTING = Path("build/download/listing.parquet")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_source_arguments(parser)
    parser.add_argument("out", type=Path, metavar="OUT", help="a new or empty folder")
    parser.add_argument("--to", required=True, choices=("voc", "coco", "yolo", "csv"), type=str.lower)


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.ingest.export import check_destination, export
    from phytoscope.listing import ChangedFileError

    folder, out = arguments.folder, arguments.out
    source = options.photos_in(folder)
    is_workspace = (folder / _SPLIT).exists() or source != folder
    check_destination(out, folder / "data" if is_workspace else folder)
    collection, entries = (_from_workspace if is_workspace else _from_photos)(folder, arguments.set)
    try:
        export(collection, entries, out, arguments.to)
    except ChangedFileError as error:
        raise UserError(f"{error.fault} Run dvc repro first.") if is_workspace else error from None
    except OSError as error:
        raise UserError(f"Cannot write to {out} ({error}). Choose another folder.") from None
    boxes = [box for photo in collection.photos for box in photo.boxes or ()]
    left_out = sum(box.ignore for box in boxes) if arguments.to == "yolo" else 0
    print(f"Wrote {len(collection.photos):,} photos and {len(boxes) - left_out:,} boxes to {out}.")
    if left_out:
        print(f"Left out {left_out:,} difficult or crowd boxes, which YOLO cannot mark.")
    return 0


def _from_workspace(folder: Path, assignments: list[str]) -> tuple["Collection", list["Entry"]]:
    from phytoscope.listing import read_listing
    from phytoscope.store import read_collection

    if assignments:
        raise UserError(f"{folder} is a workspace, so change the setting in its params.yaml and run dvc repro.")
    not_split = UserError(f"The photos of {folder} have not been split yet. Run dvc repro split there first.")
    if not (folder / _SPLIT).exists() or not (folder / _LISTING).exists():
        raise not_split
    collection, (entries, _) = read_collection(folder / _SPLIT), read_listing(folder / _LISTING)
    if {photo.key for photo in collection.photos} - {entry.sha256 for entry in entries}:
        raise not_split
    return collection, [replace(entry, container=str(folder / entry.container)) for entry in entries]


def _from_photos(folder: Path, assignments: list[str]) -> tuple["Collection", list["Entry"]]:
    from phytoscope.ingest import audit
    from phytoscope.ingest.records import Kind
    from phytoscope.ingest.survey import survey
    from phytoscope.listing import list_files
    from phytoscope.store import Provenance

    settings, entries = options.settings_from(assignments), list_files(folder)
    found = survey(entries, Provenance(), settings)
    audit.require_usable(found, settings, "phytoscope inspect --all")
    audit.print_summary(found, "phytoscope inspect")
    if leaks := found.problems.files(Kind.SPLIT_LEAK):
        print(f"Left out {len(leaks):,} photos whose copy or group is in a later split.")
    kept = [photo for photo in found.collection.photos if photo.file not in leaks]
    return replace(found.collection, photos=kept), entries
