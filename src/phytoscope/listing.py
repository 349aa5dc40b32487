"""The files of a folder or zip, with content hashes, and a reader of just those files."""

import hashlib
import json
import os
import re
import threading
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from phytoscope.errors import UserError, require_known_format
from phytoscope.progress import progress
from phytoscope.store import Provenance

FORMAT_VERSION = 1
ADDED = "_added"  # holds a folder for each `phytoscope add`
MAX_FILES = 2_000_000
MAX_FILE_BYTES = 1_000_000_000
MAX_EXPANSION = 100  # unpacked size over packed size; photos are near 1 and XML near 10
EXPANSION_ALLOWANCE = 200_000_000  # bytes that any zip may unpack to

_LITTER = re.compile(
    r"\..*|~\$.*|__macosx|__pycache__|@eadir|\$recycle\.bin|system volume information|(eh)?thumbs\.db"
    r"|desktop\.ini|icon\r|.*:zone\.identifier|(readme|licen[cs]e)(\.(.*\.)?(txt|md|rst|pdf|html))?",
    re.IGNORECASE | re.DOTALL,
)
_READ_ERRORS = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, slots=True)
class Entry:
    name: str  # the path that ingest sees: NFC, forward slashes, no wrapper folder
    container: str  # a folder or a zip
    member: str  # the path inside the container
    size: int
    sha256: str  # empty for a file that is never read: too large, or a link out of the folder


class ChangedFileError(UserError):
    """The listing is out of date, so nothing made from it can be trusted."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"{fault} Run the same command again.")
        self.fault = fault


def is_litter(name: str) -> bool:
    """Whether one path component is hidden, left by an operating system, or a README."""
    return bool(_LITTER.fullmatch(name))


def list_files(path: Path) -> list[Entry]:
    """The files of a folder, a zip, or a zip that lies alone in a folder, sorted by name; then those added later."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Give a folder of photos, or a zip of one.")
    try:
        entries = _list_folder(path) if path.is_dir() else _list_zip(path)
    except _READ_ERRORS as error:
        raise UserError(f"{path} cannot be read ({error}). Give a readable folder; unpack an archive first.") from None
    later = [
        replace(entry, name=f"{ADDED}/{folder.name}/{entry.name}")
        for folder in sorted((path / ADDED).glob("[!.]*/"))
        for entry in list_files(folder)
    ]
    by_name: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda entry: (entry.name, entry.member)):
        if by_name.setdefault(entry.name, entry).sha256 != entry.sha256:
            raise UserError(f"{path} holds two different files named {entry.name!r}. Rename one of them.")
    wrapper = os.path.commonprefix(list(by_name)).rfind("/") + 1  # noqa: RUF071
    return [replace(entry, name=name[wrapper:]) for name, entry in by_name.items()] + later


def _entry(container: Path, member: str, size: int, sha256: str) -> Entry:
    name = unicodedata.normalize("NFC", "/".join(_components(member)))
    if re.search("[\ud800-\udfff]", name):
        raise UserError(f"The name of {name!a} in {container} is not valid Unicode. Rename the file.")
    return Entry(name, container.as_posix(), member, size, sha256)


def _components(member: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", member) if part not in ("", ".")]


def _check_count(count: int, path: Path) -> None:
    if count > MAX_FILES:
        raise UserError(f"{path} is over the limit of {MAX_FILES:,} files. Give the photos' own folder.")


def _walk(folder: Path) -> Iterator[tuple[str, bool]]:
    """Each file's path in the folder, and whether its content lies in the folder too."""
    root, pending = folder.resolve(), [""]
    while pending:
        prefix = pending.pop()
        for child in list(os.scandir(folder / prefix)):
            if is_litter(child.name) or prefix + child.name == ADDED:
                continue
            if child.is_dir(follow_symlinks=False):
                pending.append(f"{prefix}{child.name}/")
            elif child.is_symlink():
                inside = Path(os.path.realpath(child)).is_relative_to(root)
                if not Path(child).is_dir():
                    yield prefix + child.name, inside and Path(child).is_file()
                elif not inside:
                    raise UserError(f"{child.path!r} is a link out of {folder}. Put a copy in its place.")
            elif child.is_file():
                yield prefix + child.name, True


def _list_folder(folder: Path) -> list[Entry]:
    members = []
    for found in _walk(folder):
        members.append(found)
        _check_count(len(members), folder)
    if len(members) == 1 and members[0][1] and members[0][0].lower().endswith(".zip"):
        return _list_zip(folder / members[0][0])
    entries = []
    for member, inside in progress(members, "Listing files", "file"):
        size, sha256 = (folder / member).stat().st_size if inside else 0, ""
        if inside and size <= MAX_FILE_BYTES:
            sha256 = hashlib.sha256((folder / member).read_bytes()).hexdigest()
        entries.append(_entry(folder, member, size, sha256))
    return entries


def _open_zip(path: Path) -> zipfile.ZipFile:
    return zipfile.ZipFile(path, metadata_encoding="utf-8")  # macOS writes UTF-8 without saying so


def _list_zip(path: Path) -> list[Entry]:
    with _open_zip(path) as archive:
        members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
        _check_archive(path, members)
        entries = []
        for member in progress(members, "Listing files", "file"):
            if any(map(is_litter, _components(member.filename))):
                continue
            sha256 = ""
            if member.file_size <= MAX_FILE_BYTES:
                sha256 = hashlib.sha256(_unpack(archive, member)).hexdigest()
            entries.append(_entry(path, member.filename, member.file_size, sha256))
    return entries


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # a bare read() inflates past a false size


def _check_archive(path: Path, members: list[zipfile.ZipInfo]) -> None:
    _check_count(len(members), path)
    if sum(member.file_size for member in members) > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * path.stat().st_size):
        raise UserError(
            f"{path} unpacks to over the limit of {MAX_EXPANSION} times its size. "
            "If you trust it, unpack it and give the folder."
        )
    for member in members:
        if ".." in _components(member.filename):
            raise UserError(f"{path} holds {member.filename!r}, which leaves the archive. Zip the folder again.")
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UserError(f"{path} is encrypted or unusually compressed. Unpack it and give the folder.")


def write_listing(path: Path, entries: list[Entry], provenance: Provenance) -> None:
    facts = json.dumps({"format_version": FORMAT_VERSION, "provenance": asdict(provenance)})
    types = {field.name: pa.int64() if field.type is int else pa.string() for field in fields(Entry)}
    ordered = sorted(entries, key=lambda entry: entry.name)
    columns = {name: [getattr(entry, name) for entry in ordered] for name in types}
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, schema=pa.schema(types, {"phytoscope": facts})), path)


def read_listing(path: Path) -> tuple[list[Entry], Provenance]:
    table = pq.ParquetFile(path).read()
    facts = json.loads(table.schema.metadata[b"phytoscope"])
    require_known_format(path, facts["format_version"], FORMAT_VERSION)
    return [Entry(**row) for row in table.to_pylist()], Provenance(**facts["provenance"])


class Reader:
    """Reads listed files, those in a zip in place. Threads may share one."""

    def __init__(self) -> None:
        self._archives: dict[str, zipfile.ZipFile | None] = {}  # None for a folder
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for archive in filter(None, self._archives.values()):
            archive.close()
        self._archives.clear()

    def read(self, entry: Entry) -> bytes:
        if entry.size > MAX_FILE_BYTES:
            raise UserError(f"{entry.name} is over the limit of {MAX_FILE_BYTES // 10**6:,} MB. Save a smaller copy.")
        if not entry.sha256:
            raise UserError(f"{entry.name} is a link to no file in the folder. Put a copy in its place.")
        try:
            data = self._content(entry)
        except _READ_ERRORS as error:
            raise ChangedFileError(
                f"{entry.name!r} in {entry.container} was listed but cannot be read ({error})."
            ) from None
        if hashlib.sha256(data).hexdigest() != entry.sha256:
            raise ChangedFileError(f"{entry.name!r} in {entry.container} has changed since it was listed.")
        return data

    def _content(self, entry: Entry) -> bytes:
        with self._lock:  # also round unpacking: a ZipFile counts its open members without a lock
            if entry.container not in self._archives:
                container = Path(entry.container)
                self._archives[entry.container] = None if container.is_dir() else _open_zip(container)
            if archive := self._archives[entry.container]:
                return _unpack(archive, archive.getinfo(entry.member))
        return Path(entry.container, entry.member).read_bytes()
