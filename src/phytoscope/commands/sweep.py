"""Search for the best settings, as DVC experiments ranked on validation photos."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "space", metavar="SPACE", nargs="?", default="detector", help="a name in conf/sweep (default: detector)"
    )
    parser.add_argument("--method", choices=("random", "grid", "tpe"), default="random", help="(default: random)")
    parser.add_argument("--trials", type=int, default=12, help="for random and tpe (default: 12)")
    parser.add_argument("--seed", type=int, default=0, help="of the search (default: 0)")
    parser.add_argument("--ray", metavar="ADDRESS", help="run the trials on this Ray cluster")
    parser.add_argument("--restart", action="store_true", help="start anew, where an interrupted sweep would continue")


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.comparison.sweep import sweep

    table, complete = sweep(
        arguments.space, arguments.method, arguments.trials, arguments.seed, arguments.ray, arguments.restart
    )
    print(table)
    return 0 if complete else 1
