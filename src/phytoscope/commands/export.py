"""Write models as ONNX, to run without PyTorch."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODELS", type=Path, help="models, models/detector or models/classifier")
    parser.add_argument("out", metavar="DIR", type=Path, help="a new folder")


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.inference.export import export

    print(f"Wrote the {' and the '.join(export(arguments.models, arguments.out))} to {arguments.out}.")
    return 0
