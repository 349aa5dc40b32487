"""Check git, PyTorch against the hardware, disk space and pretrained weights."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "In a workspace it checks the weights that its settings need."


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.configuration.compose import read_params, resolve
    from phytoscope.doctor import examine
    from phytoscope.template import TEMPLATE

    workspace = Path() if Path("conf/config.yaml").exists() else TEMPLATE
    findings = list(examine(resolve(workspace, read_params(workspace))))
    print("\n".join(f"{state:<9}{text}" for state, text in findings))
    return int(any(state == "problem" for state, _ in findings))
