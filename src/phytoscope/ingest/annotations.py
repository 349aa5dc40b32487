"""Recognises each annotation file by its content and hands it to the reader of its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from phytoscope.errors import UserError
from phytoscope.ingest.paths import folder_of, name_of, split_named, stem_of, suffix_of
from phytoscope.ingest.readers import coco, cvat, label_studio, labelme, parsing, table, voc, yolo
from phytoscope.ingest.readers.parsing import BrokenFileError
from phytoscope.ingest.records import Format, Kind, Problem, Problems, Record
from phytoscope.listing import ChangedFileError, Entry, Reader
from phytoscope.photos import looks_like_photo
from phytoscope.progress import progress

DERIVED_MARKER = "boxes-are-derived.txt"  # keeps exported derived boxes marked when they come back
_SUFFIXES = (".xml", ".json", ".csv", ".tsv", ".txt", ".yaml", ".yml", ".names", ".labels", ".data")
_UNRECOGNISED = "not an annotation format that phytoscope reads, so it is ignored."
_UNRECOGNISED_TABLE = "ignored: not a table of labels, with a filename column and a label, box, group or other one."


@dataclass
class Annotations:
    records: list[Record] = field(default_factory=list)
    folder_splits: dict[str, str] = field(default_factory=dict)  # from data.yaml
    derived: bool = False


def is_annotation(name: str) -> bool:
    return suffix_of(name) in _SUFFIXES


def read_annotations(entries: list[Entry], reader: Reader, problems: Problems) -> Annotations:
    files = _Files(problems)
    for entry in progress([entry for entry in entries if is_annotation(entry.name)], "Reading labels", "file"):
        with files.reporting(entry.name):
            parsing.check_size(entry.size)
            files.read(entry.name, reader.read(entry))
    files.read_texts({stem_of(entry.name).casefold() for entry in entries if looks_like_photo(entry.name)})
    return files.found


class _Files:
    """Text files wait until the end, because their meaning depends on the files round them."""

    def __init__(self, problems: Problems) -> None:
        self.found = Annotations()
        self._problems = problems
        self._texts: dict[str, str] = {}
        self._name_lists: list[yolo.ClassNames] = []

    @contextmanager
    def reporting(self, source: str) -> Iterator[None]:
        """One broken file is listed, and the rest goes on."""
        try:
            with parsing.following_its_format():
                yield
        except ChangedFileError:
            raise
        except UserError as error:
            message = str(error)
        except BrokenFileError as error:
            message = error.about(source)
        else:
            return
        self._problems.append(Problem(source, Kind.BROKEN_ANNOTATION, message))

    def read(self, source: str, data: bytes) -> None:
        suffix = suffix_of(source)
        if name_of(source) == DERIVED_MARKER:
            self.found.derived = True
        elif yolo.is_name_list(source):
            self._name_lists.append(yolo.names_from_list(source, parsing.parse_text(data)))
        elif suffix == ".txt":
            self._texts[source] = data.decode("utf-8-sig", errors="replace")  # notes come in any encoding
        elif suffix in (".csv", ".tsv"):
            self._keep(source, table.read(source, parsing.parse_text(data)), _UNRECOGNISED_TABLE)
        elif suffix == ".xml":
            root = parsing.parse_xml(data)
            read = {"annotation": voc.read, "annotations": cvat.read}.get(root.tag)
            self._keep(source, read(source, root) if read else None)
        elif suffix == ".json":
            self._keep(source, self._read_json(source, parsing.parse_json(data)))
        elif suffix != ".data":  # Darknet's .data holds only paths on another machine
            self._keep(source, self._read_yaml(source, parsing.parse_yaml(data)))

    def _keep(self, source: str, records: list[Record] | None, why_not: str = _UNRECOGNISED) -> None:
        if records is None:
            self._problems.add(source, Kind.IGNORED_FILE, why_not)
        else:
            self.found.records += records

    def _read_json(self, source: str, document: Any) -> list[Record] | None:
        match document:
            case {"shapes": _}:
                return labelme.read(source, document)
            case {"images": _, "annotations": _}:
                return coco.read(source, document, self._problems)
            case {"data": _, "annotations": _}:
                return label_studio.read(source, [document])
            case [{"data": _, "annotations": _}, *_]:
                return label_studio.read(source, document)
            case [{"annotation_id": _}, *_]:
                raise BrokenFileError("is Label Studio's JSON-MIN", "Export the project as JSON.")
        return None

    def _read_yaml(self, source: str, document: Any) -> list[Record] | None:
        if not isinstance(document, dict) or "names" not in document:
            return None
        self._name_lists.append(yolo.names_from_yaml(source, document))
        for key in ("train", "val", "valid", "test"):
            paths = document.get(key, [])
            for path in paths if isinstance(paths, list) else [paths]:
                parts = f"{folder_of(source)}/{parsing.text(path)}".replace("\\", "/").split("/")
                if parsing.text(path) and (split := split_named(key)):
                    self.found.folder_splits["/".join(part for part in parts if part.strip("."))] = split
        return []

    def read_texts(self, photo_stems: set[str]) -> None:
        labelled = {source for source, content in self._texts.items() if yolo.has_labels(content)}
        if labelled and not self._name_lists:
            advice = "no data.yaml, classes.txt or .names file names the classes, so their ids do."
            self._problems.add(min(labelled), Kind.CLASS_NAMES_MISSING, advice)
        names: dict[str, yolo.ClassNames | None] = {}
        for source, content in self._texts.items():
            folder = folder_of(source)
            split = self.found.folder_splits.get(source) or split_named(stem_of(source))
            with self.reporting(source):
                if source in labelled or (labelled and stem_of(source).casefold() in photo_stems):
                    if folder not in names:
                        names[folder] = yolo.nearest_names(folder, self._name_lists)
                    self._keep(source, yolo.read(source, content, names[folder]))
                elif split:
                    listed = filter(None, map(parsing.text, content.splitlines()))
                    self._keep(source, [Record(source, Format.SPLIT_LIST, (n,), split=split) for n in listed])
                else:
                    self._keep(source, table.read(source, content))
