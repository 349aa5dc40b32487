"""Bring new photos and corrected labels into this workspace, as a new data version."""

import argparse
from pathlib import Path

from phytoscope.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="a folder or zip of photos, labels or both")
    parser.add_argument(
        "--reviewed", action="store_true", help="a person has checked every proposal in it, so they may be scored on"
    )


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.additions import add

    print("\n".join(map(printable, add(arguments.folder, arguments.reviewed))))
    return 0
