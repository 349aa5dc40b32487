"""The photos that files, folders and globs name."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from phytoscope.listing import is_litter
from phytoscope.photos import looks_like_photo


def _below(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_litter(name))
        yield from (Path(parent, name) for name in sorted(files) if looks_like_photo(name) and not is_litter(name))


def find_photos(argument: str) -> list[Path]:
    """A name that exists is never read as a glob. One that matches nothing comes back, to be reported."""
    path = Path(argument)
    if path.exists():
        return list(_below(path)) if path.is_dir() else [path]
    matches = sorted(map(Path, glob.glob(argument, recursive=True)))  # noqa: PTH207 (Path.glob refuses absolute patterns)
    photos = [match for match in matches if match.is_file() and looks_like_photo(match.name)]
    photos += [photo for match in matches if match.is_dir() for photo in _below(match)]
    return list(dict.fromkeys(photos)) if matches else [path]
