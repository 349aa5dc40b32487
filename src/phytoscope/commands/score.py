"""Score trained models on another collection of labelled photos."""

import argparse
import json
from pathlib import Path

from phytoscope.ingest import options
from phytoscope.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODELS", type=Path, help="models, one model in it, or an exported folder")
    options.add_source_arguments(parser)
    parser.add_argument("--classes", metavar="MAP.csv", type=Path, help="two columns: the folder's class, the model's")
    parser.add_argument("--split", choices=("train", "validation", "test"), help="score only this part of the folder")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.evaluation.other_photos import score_folder

    folder, settings = options.photos_in(arguments.folder), options.settings_from(arguments.set)
    scores = score_folder(arguments.models, folder, arguments.classes, arguments.split, settings)
    lines = (
        printable(f"{name:<26}{', '.join(value) if isinstance(value, list) else value}")
        for name, value in scores.items()
    )
    print(json.dumps(scores) if arguments.json else "\n".join(lines))
    return 0
