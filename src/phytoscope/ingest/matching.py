"""Finds the photo that an annotation is about. Only listed files are candidates: no path is ever opened."""

import re
from collections import defaultdict
from collections.abc import Iterable

from phytoscope.ingest import paths
from phytoscope.ingest.paths import folder_of, name_of, stem_of
from phytoscope.ingest.records import Format, Kind, Problems, Record

_RENAMED_BY_TOOLS = re.compile(r'[\s?:*"<>|]')  # Windows and upload forms turn these into underscores
_ABSOLUTE = re.compile(r"/|\w+:/")


Matched = dict[str, list[Record]]


def match_records(
    records: list[Record], photos: Iterable[str], problems: Problems, earlier: Iterable[str] = ()
) -> tuple[Matched, Matched]:
    """Each photo's records, the most trusted first; and likewise for `earlier` photos, where no other fits."""
    index, earlier_index = _PhotoIndex(photos), _PhotoIndex(earlier)
    own: Matched = defaultdict(list)
    others: Matched = defaultdict(list)
    for record in records:
        found, matched = index.find(record), own
        if not found:
            found, matched = earlier_index.find(record), others
        wanted = next(filter(None, record.names), stem_of(record.source))
        if len(found) == 1:
            matched[found[0]].append(record)
        elif found:
            advice = f"{wanted} could be {found[0]} or {found[1]}. Add its folder to the name."
            problems.add(record.source, Kind.AMBIGUOUS_PHOTO, advice)
        elif record.format != Format.SPLIT_LIST:
            problems.add(record.source, Kind.MISSING_PHOTO, f"its photo {wanted} is not in the folder.")
    rank = {format_: position for position, format_ in enumerate(Format)}
    for photo, its in (*own.items(), *others.items()):
        its.sort(key=lambda r: (r.is_sidecar and stem_of(r.source) != stem_of(photo), rank[r.format]))
    return dict(own), dict(others)


def _loose(name: str) -> str:
    return _RENAMED_BY_TOOLS.sub("_", name.casefold())


def _place(path: str) -> tuple[str, ...]:
    return paths.place(folder_of(path).casefold())


class _PhotoIndex:
    def __init__(self, photos: Iterable[str]) -> None:
        self._photos = dict.fromkeys(photos)
        # By name or stem, alone and within its last folder, so that a thousand 1.jpg stay quick to find.
        self._named: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        for photo in self._photos:
            last_folder = _place(photo)[-1:]
            self._folders.update(last_folder)
            names = _loose(name_of(photo)), _loose(stem_of(photo))
            for key in {(*folder, name) for name in names for folder in ((), last_folder)}:
                self._named[key].append(photo)

    def find(self, record: Record) -> list[str]:
        """The likeliest photos: one if all is well."""
        names = [name.replace("\\", "/") for name in record.names if name]
        if record.is_sidecar:  # the name inside is often stale, the file's own name seldom
            names = [stem_of(record.source), *map(name_of, names)]
        for name in names:
            if found := self._find(name, record):
                return found
        return []

    def _find(self, name: str, record: Record) -> list[str]:
        beside = f"{folder_of(record.source)}/{name}".lstrip("/")
        if beside in self._photos:
            return [beside]
        if name in self._photos and "/" in name:
            return [name]
        place, foreign = _place(beside), bool(_ABSOLUTE.match(name))
        split = paths.split_of_folder(folder_of(beside))
        if not record.is_sidecar:
            split = paths.split_of_folder(folder_of(name)) or paths.split_of_annotations(record.source)
        for wanted in (name_of(name), *([] if record.is_sidecar else [stem_of(name)])):
            key = _loose(wanted)
            candidates = self._named.get((*place[-1:], key)) or self._named.get((key,), [])
            if not foreign:
                candidates = [photo for photo in candidates if self._may_be(photo, place, split)]
            if len(candidates) == 1:
                return candidates
            if candidates:
                scores = {photo: _likelihood(photo, place, split, record) for photo in candidates}
                best = max(scores.values())
                return [photo for photo in candidates if scores[photo] == best]
        return []

    def _may_be(self, photo: str, place: tuple[str, ...], split: str | None) -> bool:
        """The labels of a missing rust/1.jpg must not land on scab/1.jpg, nor train's on test's."""
        if split and paths.split_of_folder(folder_of(photo)) not in (None, split):
            return False
        return not place or place[-1] not in self._folders or place[-1] in _place(photo)


def _likelihood(photo: str, place: tuple[str, ...], split: str | None, record: Record) -> tuple[int, ...]:
    return (
        _place(photo) == place,
        paths.shared_start(_place(photo)[::-1], place[::-1]),
        paths.split_of_folder(folder_of(photo)) == split,
        paths.shared_start(_place(photo), place),
        any(name.replace("\\", "/").rpartition("/")[2] == name_of(photo) for name in record.names),
        stem_of(photo) == stem_of(record.source),
        folder_of(photo) == folder_of(record.source),
    )
