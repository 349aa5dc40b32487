"""A cleaned data set as a new folder: upright photos under plain names, beside their annotations."""

import io
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from PIL import Image

from phytoscope import photos
from phytoscope.errors import UserError
from phytoscope.ingest.annotations import DERIVED_MARKER
from phytoscope.ingest.paths import name_of, stem_of, suffix_of
from phytoscope.ingest.readers.yolo import is_name_list
from phytoscope.ingest.writers import IMAGES, WRITERS, write_text
from phytoscope.listing import Entry, Reader, is_litter
from phytoscope.outputs import require_new_folder
from phytoscope.progress import progress
from phytoscope.store import Collection, Photo
from phytoscope.text import FOR_PROGRAMS, write_csv

_WITHOUT_BOXES = "unlabelled"  # apart, or another trainer would take them for negatives
_UNSAFE_IN_NAMES = re.compile(r'[\x00-\x1f\x7f-\x9f\ufffe\uffff<>:"\\|?*]|^[\s=+@\'-]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_MAX_STEM_BYTES = 200
_SUFFIXES = {"JPEG": (".jpg", ".jpeg"), "MPO": (".jpg", ".jpeg"), "PNG": (".png",)}


def check_destination(out: Path, source: Path) -> None:
    if out.resolve().is_relative_to(source.resolve()):
        raise UserError(f"{out} is inside {source}, whose photos would then be there twice. Choose another folder.")
    require_new_folder(out)


def export(collection: Collection, entries: list[Entry], out: Path, to: str) -> None:
    has_boxes = any(photo.boxes for photo in collection.photos)
    if not has_boxes and to != "csv":
        raise UserError(f"{collection.no_boxes_reason or 'There are no boxes.'} --to csv writes their classes.")
    originals = {entry.sha256: entry for entry in entries}
    written: dict[str, Photo] = {}  # by path in `out`
    with Reader() as reader:
        stems = unique_stems(collection.photos)
        for photo in progress(collection.photos, "Writing", "photo"):
            data, suffix = portable(reader.read(originals[photo.key]), photo.file)
            folder = _WITHOUT_BOXES if has_boxes and photo.boxes is None else IMAGES
            path = Path(folder, photo.split or "", stems[photo.file] + suffix)
            (out / path).parent.mkdir(parents=True, exist_ok=True)
            (out / path).write_bytes(data)
            written[path.as_posix()] = photo
    if has_boxes:
        boxed = [replace(photo, file=name_of(path)) for path, photo in written.items() if photo.boxes is not None]
        WRITERS[to](replace(collection, photos=boxed), out)
    rows = ((path, photo.group, photo.file) for path, photo in written.items())
    write_csv(out / "groups.csv", ("filename", "group", "original"), rows, FOR_PROGRAMS)
    if labels := [(path, photo.label) for path, photo in written.items() if photo.label]:
        write_csv(out / "labels.csv", ("filename", "label"), labels, FOR_PROGRAMS)
    if columns := sorted({name for photo in collection.photos for name, _ in photo.metadata}):
        values = ([path, *map(dict(photo.metadata).get, columns)] for path, photo in written.items())
        write_csv(out / "metadata.csv", ["filename", *columns], values, FOR_PROGRAMS)
    if collection.provenance.derived_boxes:
        write_text(out / DERIVED_MARKER, "These boxes were derived from the pixels; nobody drew them.\n")


def unique_stems(all_photos: list[Photo]) -> dict[str, str]:
    """Other tools want one flat folder, and pair a photo with its labels by stem."""
    stems = {photo.file: safe_stem(photo.file) for photo in all_photos}
    taken = {stem.casefold() for stem in stems.values()}
    uses = Counter[str]()
    for file, stem in stems.items():
        key = stem.casefold()
        uses[key] += 1
        if uses[key] > 1:
            while f"{key}_{uses[key]}" in taken:
                uses[key] += 1
            stems[file] = f"{stem}_{uses[key]}"
    return stems


def safe_stem(file: str) -> str:
    stem = _UNSAFE_IN_NAMES.sub("_", stem_of(file)).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    special = _WINDOWS_DEVICE.fullmatch(stem) or is_litter(f"{stem}.txt") or is_name_list(f"{stem}.txt")
    return f"_{stem}" if special else stem


def portable(data: bytes, name: str) -> tuple[bytes, str]:
    """Bytes and suffix: the original's if every tool shows it alike, else an upright full-size JPEG's."""
    image = Image.open(io.BytesIO(data))
    suffixes = _SUFFIXES.get(image.format or "")
    if suffixes and image.mode in ("RGB", "L") and photos.orientation_of(image) == 1:
        return data, name[-len(suffix_of(name)) :] if suffix_of(name) in suffixes else suffixes[0]
    encoded = io.BytesIO()
    photos.decode(data, name).image.save(encoded, "JPEG", quality=95, exif=b"", xmp=b"")
    return encoded.getvalue(), ".jpg"
