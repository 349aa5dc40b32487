"""Make a git and DVC workspace over a copy of your photos."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the new workspace")
    parser.add_argument(
        "--photos", metavar="FOLDER", type=Path, help="a folder or zip of photos (default: the drawn demo)"
    )
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="a value for params.yaml; may be repeated",
    )


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.workspace import init

    init(arguments.folder, arguments.photos, arguments.set)
    print(f"Made {arguments.folder}. Go there and run: dvc repro")
    return 0
