"""CSV files of boxes, labels, groups, splits or metadata, as scripts and spreadsheets save them."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from phytoscope.ingest.paths import name_of, split_named, stem_of
from phytoscope.ingest.readers import shapes
from phytoscope.ingest.readers.parsing import BrokenFileError, is_set, number, text
from phytoscope.ingest.records import Format, Record
from phytoscope.photos import looks_like_photo
from phytoscope.store import Box, column_key
from phytoscope.text import unguarded

_HEADINGS = {  # compared without case, spaces or punctuation; the first that is present wins
    "file": "filepath imagepath filename file imagename imagefile image photo img path imageid name id",
    "label": "classname labelname class label labels category disease diagnosis",
    "group": "group groupid",
    "split": "split subset set",
    "width": "width imagewidth",
    "height": "height imageheight",
    "xmin": "xmin x1 left",
    "ymin": "ymin y1 top",
    "xmax": "xmax x2 right",
    "ymax": "ymax y2 bottom",
    "ignore": "difficult ignore",
    "crowd": "iscrowd",
}
_NOT_METADATA = {*_HEADINGS, "boxes", "original"}  # the last is what `phytoscope convert` renamed
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NO_VALUE = ("NA", "N/A", "n/a", "#N/A", "#DIV/0!", "#REF!", "#VALUE!", "NaN", "nan", "NULL", "null")
_DELIMITERS = ",;\t|"
_MAX_TITLE_LINES = 50
_ALWAYS_MEANT = ("groups.csv", "labels.csv", "boxes.csv")  # to ignore one would give a wrong result
# These have columns like a label table's, but hold guesses or a list of classes.
_NOT_LABELS = re.compile(r"submission|prediction|^(classes|categories)$|(class|label)[ _-]?(map|names)", re.I)
MOST_RELATIVE = 1.01  # no larger coordinate means fractions of the photo
_WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0$")  # a spreadsheet's 3.0 is farm 3
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d?,\d{3}")

Row = dict[str, str]


@dataclass(frozen=True)
class _Header:
    line: int  # 0 if there is none
    delimiter: str
    cells: list[str]
    columns: dict[str, int]


def read(source: str, content: str) -> list[Record] | None:
    """None for a table that says nothing about photos."""
    if _NOT_LABELS.search(stem_of(source)) or (header := _find_header(source, content)) is None:
        return None
    if "unfamiliar" in header.columns:  # written by `phytoscope predict`
        return None
    has_boxes = _check_box_columns(header.columns)
    records: dict[Record, list[Box]] = defaultdict(list)
    for line, row in _rows(content, header):
        boxes = records[_record(source, row, has_boxes)]
        if has_boxes and any(row[name] for name in ("label", *_CORNERS)):
            boxes.append(_box(row, header.delimiter, line))
    if not has_boxes:
        return list(records)
    relative = not any(value > MOST_RELATIVE for boxes in records.values() for box in boxes for value in box.xyxy)
    return _one_per_photo(records, relative)


def labelled_rows(source: str, content: str) -> Iterator[tuple[Row, Box | None]]:
    """Each row as it stands, with its box if it has one."""
    if (header := _find_header(source, content)) is None or "label" not in header.columns:
        raise BrokenFileError("has no header that phytoscope knows", "Name the columns: filename, label, score.")
    has_boxes = _check_box_columns(header.columns)
    for line, row in _rows(content, header):
        yield row, _box(row, header.delimiter, line) if has_boxes and any(row[name] for name in _CORNERS) else None


def _rows(content: str, header: _Header) -> Iterator[tuple[int, Row]]:
    lines = islice(io.StringIO(content, newline=""), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line
    try:
        for cells in reader:
            line = header.line + reader.line_num
            if not any(map(str.strip, cells)) or cells == header.cells:  # pasted tables repeat their header
                continue
            if any(map(str.strip, cells[len(header.cells) :])):
                remedy = f"Put quotation marks round any name that holds '{header.delimiter}'."
                raise BrokenFileError("more cells than headings", remedy, line)
            row = {name: _cell(cells, column) for name, column in header.columns.items()}
            if row["file"]:
                yield line, row
            elif line > header.line + 1 or re.search(r"\d", "".join(cells)):  # not a row of units
                raise BrokenFileError("the photo's name is missing", "Fill it in on every row.", line)
    except csv.Error as error:
        raise BrokenFileError(f"not valid CSV ({error})", "Check its quotation marks.", line + 1) from None


def _find_header(source: str, content: str) -> _Header | None:
    start = content[:100_000]
    if "\0" in start:
        raise BrokenFileError("is not UTF-8 text", "Save it as CSV UTF-8.")
    lines = enumerate(islice(io.StringIO(start, newline=""), _MAX_TITLE_LINES), 1)
    rows = [
        (line, delimiter, next(csv.reader([row], delimiter=delimiter, skipinitialspace=True), []))
        for line, row in lines
        for delimiter in _DELIMITERS
    ]
    for line, delimiter, cells in rows:
        columns = _columns(cells)
        if "file" in columns and columns.keys() & {"label", "group", "split", *_CORNERS}:
            return _Header(line, delimiter, cells, columns)
    for line, delimiter, cells in rows[: len(_DELIMITERS)]:  # two columns need no header
        if len(cells) == 2 and looks_like_photo(cells[0]) and "metadata" not in stem_of(source).lower():
            second = "group" if "group" in stem_of(source).lower() else "label"
            return _Header(line - 1, delimiter, ["filename", second], {"file": 0, second: 1})
    for line, delimiter, cells in rows if name_of(source).lower() not in _ALWAYS_MEANT else ():  # metadata alone
        if "file" in (columns := _columns(cells)) and len(columns) > 1:
            header = _Header(line, delimiter, cells, columns)
            if "metadata" in source.lower() or any(
                looks_like_photo(row["file"]) for _, row in islice(_rows(content, header), 1)
            ):
                return header
    if name_of(source).lower() in (*_ALWAYS_MEANT, "metadata.csv") and start.strip():
        raise BrokenFileError("has no header that phytoscope knows", "Name the columns: filename, and label or group.")
    return None


def _columns(cells: list[str]) -> dict[str, int]:
    headings = [re.sub(r"[\W_]|\(.*\)", "", cell[:100].lower()) for cell in cells]
    columns = {
        name: headings.index(present[0])
        for name, spellings in _HEADINGS.items()
        if (present := [spelling for spelling in spellings.split() if spelling in headings])
    }
    if "bbox" in headings or ({"x", "y"} <= set(headings) and {"w", "width"} & set(headings)):
        columns["boxes"] = 0  # in a form that may count from the corner or from the centre
    others = {column_key(cell[:100]): at for at, cell in enumerate(cells) if at not in columns.values()}
    return {name: at for name, at in others.items() if name and name not in _NOT_METADATA} | columns


def _check_box_columns(columns: dict[str, int]) -> bool:
    has_boxes = bool(columns.keys() & {"boxes", *_CORNERS})
    if has_boxes and (missing := [name for name in ("label", *_CORNERS) if name not in columns]):
        raise BrokenFileError(
            f"has boxes but no column for {', '.join(missing)}",
            "Name the columns filename, width, height, class, xmin, ymin, xmax, ymax.",
        )
    return has_boxes


def _cell(cells: list[str], column: int) -> str:
    cell = text(cells[column]) if column < len(cells) else ""
    return "" if cell in _NO_VALUE else unguarded(cell)


def _record(source: str, row: Row, has_boxes: bool) -> Record:
    sides = number(row.get("width")), number(row.get("height"))
    return Record(
        source,
        Format.CSV,
        (row["file"],),
        size=(sides if sides[0] > 0 and sides[1] > 0 else (0, 0)) if has_boxes and "width" in row else None,
        label=None if has_boxes else row.get("label") or None,
        group=row.get("group") or None,
        split=split_named(row.get("split", "")),
        metadata=tuple(
            (name, _WHOLE_NUMBER.sub(r"\1", value))
            for name, value in row.items()
            if value and name not in _NOT_METADATA
        ),
    )


def _box(row: Row, delimiter: str, line: int) -> Box:
    for name in ("width", "height", *_CORNERS):
        value = row.get(name, "")
        may_be_decimal = name in _CORNERS and (delimiter != "," or "," not in value)
        if not may_be_decimal and _THOUSANDS_OR_DECIMALS.fullmatch(value.replace(".", ",")):
            raise BrokenFileError(
                f"{name} is {value}, which could be thousands or decimals",
                "Save the numbers without a thousands separator.",
                line,
            )
    crowd = is_set(row.get("crowd"))
    xyxy = shapes.corners(row[name] for name in _CORNERS)
    return Box(row["label"], xyxy, ignore=crowd or is_set(row.get("ignore")), crowd=crowd)


def _one_per_photo(records: dict[Record, list[Box]], relative: bool) -> list[Record]:
    """Rows of one photo may differ in their other cells; the first then carries all its boxes."""
    boxes_of: dict[tuple[str, ...], list[Box]] = defaultdict(list)
    for record, boxes in records.items():
        boxes_of[record.names] += boxes
    return [
        replace(record, boxes=tuple(boxes_of.pop(record.names)), relative=relative)
        if record.names in boxes_of
        else record
        for record in records
    ]
