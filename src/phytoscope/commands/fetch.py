"""Download a workspace's data and pretrained weights, so that it then runs without a network."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "spaces", metavar="SPACE", nargs="*", help="also all that these sweeps in conf/sweep may choose"
    )


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.comparison.space import read_space
    from phytoscope.configuration.compose import read_params, resolve
    from phytoscope.doctor import pretrained_trunks
    from phytoscope.trunks.build import create_network, weights_on_disk
    from phytoscope.workspace import HERE, run_tool

    params = read_params(HERE)
    variants = [{}, *(each for name in arguments.spaces for each in read_space(name).extremes())]
    for name in sorted({name for each in variants for name in pretrained_trunks(resolve(HERE, params | each))}):
        if not weights_on_disk(name):
            create_network(name, pretrained=True)
        print(f"The weights of {name} are here.")
    run_tool(HERE, "dvc", "repro", "download", quiet=False)
    print("The data is here.")
    return 0
