"""Score the workspace's classifier settings as the apple paper does, splitting after synthesis."""

import argparse
from pathlib import Path

METRICS = Path("metrics/paper_protocol.json")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"Run it in a workspace after `dvc repro`. It writes {METRICS} and saves no model."


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.comparison.paper_protocol import split_after_synthesis
    from phytoscope.outputs import write_json
    from phytoscope.workspace import require_up_to_date

    require_up_to_date("dcgan-synthesize")
    write_json(METRICS, figures := split_after_synthesis())
    print(
        f"On the paper's kind of test set, {figures['mixed_test_synthetic_share']:.0%} of it synthetic: "
        f"{figures['mixed_test_accuracy']:.1%}.\n"
        f"The same model on test photos that neither it nor the generator saw: {figures['unseen_real_accuracy']:.1%}.\n"
        f"Only the second says how it would do on new photos. Data: {figures['data']}. See {METRICS}."
    )
    return 0
