"""New photos and corrected labels, brought into a workspace as a new data version.

Each addition is copied whole into a folder of its own, so nothing that is in data/ is ever written to.
"""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from phytoscope.configuration.compose import read_params, resolve
from phytoscope.errors import UserError
from phytoscope.ingest.labelling import REVIEWED
from phytoscope.listing import ADDED
from phytoscope.outputs import local_cache, read_json
from phytoscope.store import Collection, Photo, read_collection
from phytoscope.workspace import HERE, copy_files, files_to_copy, record_data, run_tool

DATA, STORE = Path("data"), Path("build/store")


def _converted() -> Collection:
    run_tool(HERE, "dvc", "repro", "annotate-convert")
    return read_collection(STORE / "annotations.parquet")


def _labels(photo: Photo, collection: Collection) -> object:
    return photo.label, None if collection.provenance.derived_boxes else photo.boxes and set(photo.boxes)


def changes(before: Collection, after: Collection) -> list[str]:
    old, names = {photo.file: photo for photo in before.photos}, {Path(photo.file).name for photo in before.photos}
    new = [photo for photo in after.photos if photo.file not in old]
    kept = [(old[photo.file], photo) for photo in after.photos if photo.file in old]
    counts = {
        "new photos": len(new),
        "of them without labels": sum(not photo.is_labelled for photo in new),
        "of them under a name already in use, kept beside the first": sum(
            Path(each.file).name in names for each in new
        ),
        "photos labelled for the first time": sum(now.is_labelled and not was.is_labelled for was, now in kept),
        "photos with corrected labels": sum(
            was.is_labelled and _labels(was, before) != _labels(now, after) for was, now in kept
        ),
        "proposals now count as reviewed": sum(was.unreviewed > now.unreviewed for was, now in kept if was.is_labelled),
        "photos with new metadata or groups": sum(
            (was.metadata, was.group) != (now.metadata, now.group) for was, now in kept
        ),
    }
    lines = [f"{count} {what}." for what, count in counts.items() if count]
    if classes := [name for name in after.classes if name not in before.classes]:
        lines.append(f"New classes: {', '.join(classes)}.")
    return lines


def add(folder: Path, reviewed: bool) -> list[str]:
    """What changed, in words. If the photos cannot be used, the workspace stays as it was."""
    if resolve(HERE, read_params(HERE))["dataset"]["name"] != "photos":
        raise UserError(
            "This workspace does not use its data/ folder. Make one that does: phytoscope init DIR --photos FOLDER"
        )
    if folder.resolve().is_relative_to(DATA.resolve()) or DATA.resolve().is_relative_to(folder.resolve()):
        raise UserError(f"{folder} overlaps data/, whose photos are in already. Run `dvc repro` to use them.")
    files, before = files_to_copy(folder, with_photos=False), Collection([], [])
    record_data()
    with suppress(UserError):  # the addition may bring the labels that data/ lacks
        before = _converted()
    numbers = [int(path.name[:4]) for path in (DATA / ADDED).glob("[0-9]" * 4 + "*")]
    target = DATA / ADDED / f"{max(numbers, default=0) + 1:04}{REVIEWED * reviewed}"
    for parent in (local_cache(""), target.parent):
        parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=local_cache("")) as scratch:
        copy_files(files, Path(scratch, "files"))
        Path(scratch, "files").rename(target)

    lines: list[str] = []
    try:
        lines = changes(before, after := _converted())
        within = target.relative_to(DATA).as_posix()
        problems = [each for each in read_json(STORE / "audit.json")["problems"] if each["file"].startswith(within)]
    finally:
        if not lines:
            shutil.rmtree(target)
            record_data()
    notes = [each["message"] for each in problems[:5]] + [f"{STORE / 'audit.json'} lists more."] * (len(problems) > 5)
    if not lines:
        return [*notes, f"{folder} holds nothing that is not in the workspace already."]
    if proposed := sum(photo.unreviewed and photo.is_labelled for photo in after.photos):
        notes.append(
            f"{proposed} photos have proposed labels, which only train. Once all are checked, add with --reviewed."
        )
    return [*lines, *notes, f"Copied to {target}. Run `dvc repro`, then commit."]
