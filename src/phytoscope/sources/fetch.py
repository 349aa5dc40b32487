"""Catalogued files, downloaded once and checked."""

import shutil
import zipfile
import zlib
from pathlib import Path
from typing import Any

import pooch
import yaml
from pydantic import BaseModel

from phytoscope.errors import UserError
from phytoscope.outputs import local_cache
from phytoscope.template import CATALOGUE, TEMPLATE

RETRIES = 2


class RemoteFile(BaseModel):
    name: str
    url: str
    sha256: str | None = None


class Source(BaseModel):
    credit: str
    files: list[RemoteFile]


def catalogued(name: str) -> Source:
    path = CATALOGUE if CATALOGUE.exists() else TEMPLATE / CATALOGUE
    return Source(**yaml.safe_load(path.read_bytes())[name])


def _require_whole(path: Path) -> None:
    """Without a checksum, a zip's own checks still reveal a file that is cut short or corrupted."""
    try:
        with zipfile.ZipFile(path) as archive:
            if broken := archive.testzip():
                raise ValueError(f"its member {broken} is corrupted")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"it is not a whole zip archive ({error})") from error


def _supply(file: RemoteFile, supplied: Path) -> Path:
    try:
        if not file.sha256:
            _require_whole(supplied)
        elif pooch.file_hash(supplied) != file.sha256:
            raise ValueError(f"its SHA-256 is not {file.sha256}")
    except (OSError, ValueError) as error:
        raise UserError(
            f"dataset.archive: {supplied} cannot be used: {error}. Fetch it again from {file.url}"
        ) from error
    return supplied


def fetch(file: RemoteFile, supplied: Path | None = None) -> Path:
    if supplied:
        return _supply(file, supplied)
    folder = local_cache("downloads")
    record = folder / f"{file.name}.sha256"
    known = file.sha256 or (record.read_text(encoding="ascii").strip() if record.exists() else None)

    def download(url: str, target: str, cache: Any) -> None:
        pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 20)(url, target, cache)
        if not known:
            _require_whole(Path(target))

    cache = pooch.create(folder, "", registry={file.name: known}, urls={file.name: file.url}, retry_if_failed=RETRIES)
    try:
        if not known and (folder / file.name).exists():  # put there by hand
            _require_whole(folder / file.name)
        path = Path(cache.fetch(file.name, downloader=download))
    except (OSError, ValueError) as error:
        changed = f" If the publisher has changed it, delete {record}." if record.exists() else ""
        raise UserError(
            f"{file.name} could not be had from {file.url}: {error}\n"
            f"Try again, or fetch it by hand and save it as {folder / file.name}.{changed}"
        ) from error
    if not known:
        record.write_text(f"{pooch.file_hash(path)}\n", encoding="ascii")
    return path


def fetch_into(out: Path, source: Source, archive: str | None) -> list[Path]:
    paths = [fetch(file, Path(archive) if archive and file is source.files[0] else None) for file in source.files]
    return [shutil.copyfile(path, out / file.name) for path, file in zip(paths, source.files, strict=True)]
