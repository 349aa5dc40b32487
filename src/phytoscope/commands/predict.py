"""Diagnose photos with trained or exported models."""

import argparse
import json
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from phytoscope.errors import UserError
from phytoscope.text import printable, write_csv

if TYPE_CHECKING:
    from phytoscope.inference.predictor import Prediction, Predictor, Unreadable
    from phytoscope.inference.summary import Summary

DRAWN_SIDES = 640, 1600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODELS", type=Path, help="models, one model in it, or an exported folder")
    parser.add_argument("photos", metavar="PHOTO_OR_FOLDER", nargs="+", help="files, folders or globs")
    parser.add_argument("--json", action="store_true", help="print one line of JSON per photo")
    parser.add_argument("--csv", metavar="FILE", type=Path, help="also write a table for a spreadsheet")
    parser.add_argument("--draw", metavar="DIR", type=Path, help="also write copies with boxes and diagnosis drawn on")
    parser.add_argument("--exif", action="store_true", help="add each photo's date and position")
    parser.add_argument(
        "--summary-by", metavar="COLUMN", help="one row per plot, or other column, instead of per photo"
    )
    parser.add_argument(
        "--metadata", metavar="FILE", type=Path, help="a table with that column (default: those in the folder)"
    )
    parser.add_argument("--levels", metavar="A/B", help="or what the photos' folders name, as in farm/plot")
    parser.add_argument(
        "--annotations",
        choices=("coco", "yolo", "voc"),
        type=str.lower,
        help="also write proposals for a labelling tool",
    )
    parser.add_argument(
        "--out", metavar="DIR", type=Path, default=Path("proposals"), help="for those (default: proposals)"
    )


def _draw(prediction: "Prediction", folder: Path, taken: set[str]) -> None:
    from phytoscope.inference.drawing import draw_prediction, shown

    source = Path(prediction.file)
    side = min(max(prediction.width, prediction.height, DRAWN_SIDES[0]), DRAWN_SIDES[1])
    draw_prediction(image := shown(source.read_bytes(), prediction.file, side), prediction)
    name, number = source.stem, 1
    while name.casefold() in taken:  # photos from different folders often share a name
        number += 1
        name = f"{source.stem}_{number}"
    taken.add(name.casefold())
    image.save(folder / f"{name}.predicted.jpg", quality=90)


def _line(prediction: "Prediction") -> str:
    from phytoscope.inference.table import box_counts

    certain = f"{prediction.confidence:.0%}" if prediction.label and not prediction.unfamiliar else ""
    boxes = box_counts(prediction)
    where = "".join(f"  {each}" for each in (prediction.taken, prediction.position) if each)
    return printable(
        f"{certain:>10}  {prediction.diagnosis:<32}  {prediction.file}" + (f"  [{boxes}]" if boxes else "") + where
    )


def _photos(arguments: argparse.Namespace) -> list[Path]:
    from phytoscope.inference.finding import find_photos
    from phytoscope.photos import looks_like_photo

    photos = [photo for argument in arguments.photos for photo in find_photos(argument)]
    if not photos:
        raise UserError(
            f"There are no photos in {', '.join(arguments.photos)}. Give photos, or a folder that holds some."
        )
    if arguments.csv and looks_like_photo(arguments.csv.name):
        raise UserError(
            f"--csv {arguments.csv} names a photo, which would be overwritten. Give a name such as results.csv."
        )
    return photos


def _summary(arguments: argparse.Namespace, photos: list[Path], predictor: "Predictor") -> "Summary":
    from phytoscope.inference.summary import Summary, column_values

    beside = sorted(table for each in arguments.photos for table in Path(each).glob("**/*.[cCtT][sS][vV]"))
    tables = [arguments.metadata] if arguments.metadata else beside
    if arguments.csv and arguments.csv.resolve() in (
        each.resolve() for each in tables if "metadata" in each.name.lower() or each is arguments.metadata
    ):
        raise UserError(f"--csv {arguments.csv} would overwrite the metadata. Give another name.")
    values = column_values(photos, arguments.summary_by, tables, arguments.levels)
    return Summary(arguments.summary_by, values, predictor.cards, arguments.exif)


def _report_each(results: Iterator["Prediction | Unreadable"], arguments: argparse.Namespace) -> None:
    from phytoscope.inference.predictor import Prediction
    from phytoscope.inference.table import EXIF_HEADER, HEADER, csv_row, exif_cells

    def rows() -> Iterator[list[object]]:
        for result in results:
            if isinstance(result, Prediction):
                print(json.dumps(result.as_json()) if arguments.json else _line(result))
            yield csv_row(result) + exif_cells(result) * arguments.exif

    if not arguments.json:
        print(f"confidence  {'diagnosis':<32}  file")
    if arguments.csv:
        write_csv(arguments.csv, HEADER + EXIF_HEADER * arguments.exif, rows())
    else:
        deque(rows(), maxlen=0)


def _report_summary(summary: "Summary", arguments: argparse.Namespace) -> None:
    from phytoscope.tables import markdown, write_rows

    if rows := summary.rows():
        print("\n".join(map(json.dumps, rows)) if arguments.json else markdown(rows))
        if arguments.csv:
            write_rows(arguments.csv, rows)


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.inference.predictor import Predictor, Unreadable
    from phytoscope.progress import progress

    photos, predictor = _photos(arguments), Predictor(arguments.models, exif=arguments.exif)
    if any(card.provenance.drawn for card in predictor.cards.values()):
        print("These models learned from drawn leaves, and know nothing of real ones.", file=sys.stderr)
    summary, proposals = _summary(arguments, photos, predictor) if arguments.summary_by else None, None
    if arguments.annotations:
        from phytoscope.inference.proposals import Proposals

        proposals = Proposals(predictor.cards, arguments.out)
        photos = proposals.unlabelled(photos)
    if arguments.draw:
        arguments.draw.mkdir(parents=True, exist_ok=True)
    failures, taken = [], set[str]()

    def results() -> Iterator["Prediction | Unreadable"]:
        for result in (bar := progress(predictor.stream(photos), "Predicting", "photo", len(photos))):
            if sys.stdout.isatty():
                bar.clear()
            if isinstance(result, Unreadable):
                failures.append(result.file)
                print(f"error: {printable(result.error)}", file=sys.stderr)
            else:
                if summary:
                    summary.add(result)
                if proposals:
                    proposals.add(result)
                if arguments.draw:
                    _draw(result, arguments.draw, taken)
            yield result

    if summary:
        deque(results(), maxlen=0)
        _report_summary(summary, arguments)
    else:
        _report_each(results(), arguments)
    if proposals:
        proposals.write(arguments.annotations)
        print(
            f"Correct the proposals in {arguments.out}, keeping the photos' names; then `phytoscope add` them.",
            file=sys.stderr,
        )
    if failures:
        print(f"{len(failures)} of {len(photos)} files could not be read.", file=sys.stderr)
    return 1 if failures else 0
