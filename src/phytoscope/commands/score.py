"""Score trained models on another collection, or another tool's predictions on this workspace's test photos."""

import argparse
import json
from pathlib import Path

from phytoscope.errors import UserError
from phytoscope.ingest import options
from phytoscope.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models", metavar="MODELS", type=Path, nargs="?", help="models, one model in it, or an exported folder"
    )
    options.add_source_arguments(parser, nargs="?")
    parser.add_argument("--predictions", metavar="FILE", type=Path, help="COCO JSON or CSV, in place of MODELS FOLDER")
    parser.add_argument("--classes", metavar="MAP.csv", type=Path, help="two columns: their class, ours")
    parser.add_argument("--split", choices=("train", "validation", "test"), help="score only this part of the folder")
    parser.add_argument("--json", action="store_true", help="print the scores as JSON")


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.configuration.mistakes import leaves

    if arguments.predictions and not (arguments.models or arguments.split or arguments.set):
        from phytoscope.evaluation.prediction_files import score_predictions
        from phytoscope.workspace import require_up_to_date

        require_up_to_date("split")
        scores = score_predictions(arguments.predictions, arguments.classes)
    elif arguments.folder and not arguments.predictions:
        from phytoscope.evaluation.other_photos import score_folder

        folder, settings = options.photos_in(arguments.folder), options.settings_from(arguments.set)
        scores = score_folder(arguments.models, folder, arguments.classes, arguments.split, settings)
    else:
        raise UserError("Give either MODELS and FOLDER, or --predictions FILE with at most --classes and --json.")
    lines = (
        printable(f"{name:<25} {', '.join(value) if isinstance(value, list) else value}")
        for name, value in leaves(scores)
    )
    print(json.dumps(scores) if arguments.json else "\n".join(lines))
    return 0
