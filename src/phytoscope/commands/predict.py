"""Diagnose photos with trained or exported models."""

import argparse
import csv
import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from phytoscope.errors import UserError
from phytoscope.text import printable

if TYPE_CHECKING:
    from phytoscope.inference.predictor import Prediction

DRAWN_SIDES = 640, 1600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODELS", type=Path, help="models, one model in it, or an exported folder")
    parser.add_argument("photos", metavar="PHOTO_OR_FOLDER", nargs="+", help="files, folders or globs")
    parser.add_argument("--json", action="store_true", help="print one line of JSON per photo")
    parser.add_argument("--csv", metavar="FILE", type=Path, help="also write a table for a spreadsheet")
    parser.add_argument("--draw", metavar="DIR", type=Path, help="also write copies with boxes and diagnosis drawn on")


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
    return printable(
        f"{certain:>10}  {prediction.diagnosis:<32}  {prediction.file}" + (f"  [{boxes}]" if boxes else "")
    )


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.inference.finding import find_photos
    from phytoscope.inference.predictor import Predictor, Unreadable
    from phytoscope.inference.table import HEADER, csv_row
    from phytoscope.photos import looks_like_photo
    from phytoscope.progress import progress

    photos = [photo for argument in arguments.photos for photo in find_photos(argument)]
    if not photos:
        raise UserError(
            f"There are no photos in {', '.join(arguments.photos)}. Give photos, or a folder that holds some."
        )
    if arguments.csv and looks_like_photo(arguments.csv.name):
        raise UserError(
            f"--csv {arguments.csv} names a photo, which would be overwritten. Give a name such as results.csv."
        )
    predictor = Predictor(arguments.models)
    if any(card.provenance.drawn for card in predictor.cards.values()):
        print("These models learned from drawn leaves, and know nothing of real ones.", file=sys.stderr)
    failures, taken = 0, set[str]()
    with ExitStack() as stack:
        table = None
        if arguments.csv:
            file = stack.enter_context(
                arguments.csv.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="")
            )
            (table := csv.writer(file)).writerow(HEADER)
        if arguments.draw:
            arguments.draw.mkdir(parents=True, exist_ok=True)
        if not arguments.json:
            print(f"confidence  {'diagnosis':<32}  file")
        for result in (bar := progress(predictor.stream(photos), "Predicting", "photo", len(photos))):
            if table:
                table.writerow(csv_row(result))
            if sys.stdout.isatty():
                bar.clear()
            if isinstance(result, Unreadable):
                failures += 1
                print(f"error: {printable(result.error)}", file=sys.stderr)
                continue
            print(json.dumps(result.as_json()) if arguments.json else _line(result))
            if arguments.draw:
                _draw(result, arguments.draw, taken)
    if failures:
        print(f"{failures} of {len(photos)} files could not be read.", file=sys.stderr)
    return 1 if failures else 0
