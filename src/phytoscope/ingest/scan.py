"""The one pass over the pixels: each distinct file is decoded once, for the store and the audit alike."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from phytoscope import photos
from phytoscope.errors import UserError
from phytoscope.exif import Shot
from phytoscope.ingest.copies.fingerprint import fingerprint, thumbnail_of
from phytoscope.ingest.derive import Subject, find_subject
from phytoscope.ingest.records import Kind, Problem, Problems
from phytoscope.ingest.repair import Frame
from phytoscope.ingest.shortcut import border_colours
from phytoscope.ingest.workers import in_order
from phytoscope.listing import ChangedFileError, Entry, Reader
from phytoscope.progress import progress

_JOB_PHOTOS, _JOB_BYTES = 128, 12_000_000
_MAX_UNNAMED_BYTES = 50_000_000  # a larger file that is not named like a photo is a video or an archive
_FEW_JOBS = 4  # done sooner than more processes start
_PLACEHOLDER = "\0"  # stands for a file's name in a message that identical files share


@dataclass(frozen=True, slots=True)
class Look:
    """What is remembered of a photo's pixels."""

    frame: Frame
    border: bytes
    subject: Subject | None
    shot: Shot
    conversion: str  # why the store does not keep its bytes, unless only for their size


Outcome = tuple[Look, bytes, bytes] | str  # with its fingerprint and stored bytes; or what is wrong


class Scan:
    def __init__(self, fingerprints: BinaryIO, problems: Problems) -> None:
        self.keys: dict[str, str] = {}  # by file
        self.looks: dict[str, Look] = {}  # by key, in the order of `fingerprints`
        self._fingerprints = fingerprints
        self._problems = problems

    def pixels(self, entries: list[Entry], derive: bool, side: int, workers: int) -> Iterator[tuple[str, bytes]]:
        """Each readable photo's key and stored bytes, by key, so that no name or label affects the order."""
        by_key = defaultdict(list)
        for entry in entries:
            by_key[entry.sha256 or entry.name].append(entry)
        identical = [by_key[key] for key in sorted(by_key)]
        batches = list(_batches([same[0] for same in identical]))
        with Reader() as reader:
            jobs = (([_content(entry, reader) for entry in batch], derive, side) for batch in batches)
            results = in_order(_look_at_all, jobs, workers if len(batches) > _FEW_JOBS else 1)
            outcomes = progress((each for part in results for each in part), "Reading", "photo", len(identical))
            for outcome, same in zip(outcomes, identical, strict=True):
                if isinstance(outcome, str):
                    self._leave_out(same, outcome)
                    continue
                look, marks, stored = outcome
                self._keep(same, look)
                self._fingerprints.write(marks)
                yield same[0].sha256, stored

    def _keep(self, same: list[Entry], look: Look) -> None:
        self.looks[same[0].sha256] = look
        for entry in same:
            self.keys[entry.name] = entry.sha256
            if look.conversion:
                self._problems.add(entry.name, Kind.PHOTO_CONVERTED, look.conversion)

    def _leave_out(self, same: list[Entry], fault: str) -> None:
        for entry in same:
            if photos.looks_like_photo(entry.name):
                message = fault.replace(_PLACEHOLDER, entry.name, 1)
                self._problems.append(Problem(entry.name, Kind.UNREADABLE_PHOTO, message))
            else:
                hint = " Unpack it to use what it holds." if entry.name.lower().endswith(".zip") else ""
                self._problems.add(entry.name, Kind.IGNORED_FILE, f"not a readable photo or annotation.{hint}")


def _batches(entries: list[Entry]) -> Iterator[list[Entry]]:
    batch, size = list[Entry](), 0
    for entry in entries:
        batch.append(entry)
        size += entry.size
        if len(batch) == _JOB_PHOTOS or size >= _JOB_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _content(entry: Entry, reader: Reader) -> bytes | str:
    if entry.size > _MAX_UNNAMED_BYTES and not photos.looks_like_photo(entry.name):
        return "not a photo"
    try:
        photos.check_size(entry.size, entry.name)
        return reader.read(entry)
    except ChangedFileError:
        raise
    except UserError as error:
        return str(error).replace(entry.name, _PLACEHOLDER, 1)


def _look_at_all(contents: list[bytes | str], derive: bool, side: int) -> list[Outcome]:
    return [content if isinstance(content, str) else _look_at(content, derive, side) for content in contents]


def _look_at(data: bytes, derive: bool, side: int) -> Outcome:
    try:
        stored = photos.storable(data, _PLACEHOLDER, side)
    except UserError as error:
        return str(error)
    thumbnail = thumbnail_of(stored.preview)
    changes = ["turned upright by its EXIF orientation"] * (stored.orientation != 1)
    changes += [f"converted from {stored.mode} to RGB"] * (stored.mode != "RGB")
    look = Look(
        Frame(stored.width, stored.height, stored.orientation),
        border_colours(thumbnail),
        find_subject(thumbnail) if derive else None,
        stored.shot._replace(position=None),
        " and ".join(changes) + "." * bool(changes),
    )
    return look, fingerprint(thumbnail), stored.data
