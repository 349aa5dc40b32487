"""Draw one photo's Otsu and three-means segmentations, and a model's feature maps of it."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODELS", type=Path, help="models, or one model in it")
    parser.add_argument("photo", metavar="PHOTO", type=Path)
    parser.add_argument("out", metavar="DIR", type=Path, help="a new folder")


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.comparison.illustration import illustrate

    illustrate(arguments.models, arguments.photo, arguments.out)
    print(f"Wrote the pictures to {arguments.out}.")
    return 0
