"""Tabulate and plot experiments; run a paper's systems; or test whether a setting helps."""

import argparse
from pathlib import Path

from phytoscope.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names", metavar="EXPERIMENT", nargs="*", help="experiments, commits or `workspace` (default: all)"
    )
    to_run = parser.add_mutually_exclusive_group()
    to_run.add_argument("--paper", choices=("detection", "apple"), help="first run every system of that paper's table")
    to_run.add_argument(
        "--vary", metavar="KEY=A,B", help="run each value over several seeds, as in use.synthesis=none,dcgan"
    )
    parser.add_argument("--seeds", type=int, default=3, help="for --vary (default: 3)")
    parser.add_argument("--test", action="store_true", help="for --vary: score on the test photos, for a final table")
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="an override for every run")
    parser.add_argument("--out", metavar="DIR", type=Path, default=Path("comparison"), help="for tables and charts")


def run(arguments: argparse.Namespace) -> int:
    from phytoscope.comparison import experiments, paired, published, tabulate
    from phytoscope.comparison.trials import run_all
    from phytoscope.workspace import parse_overrides

    if not Path("dvc.yaml").exists():
        raise UserError("This folder is not a workspace. Go to the one that `phytoscope init` made.")
    common = parse_overrides(arguments.set)
    if (common and not (arguments.paper or arguments.vary)) or (arguments.vary and arguments.names):
        raise UserError("--set goes with --paper or --vary, and --vary takes no experiment names.")
    if arguments.vary:
        print(
            paired.vary(
                arguments.vary, arguments.seeds, common, arguments.out, "test" if arguments.test else "validation"
            )
        )
        return 0
    names = arguments.names or ([] if arguments.paper else [experiments.WORKSPACE, *experiments.recorded()])
    chosen = [experiments.find(name) for name in names]
    trials = {study: common | {"use.study": study} for study in published.STUDIES.get(arguments.paper, ())}
    done = run_all(trials, "evaluate") if trials else {}
    print(tabulate.tabulate([*chosen, *done.values()], arguments.out))
    print(f"Tables and charts are in {arguments.out}.")
    return 0 if len(done) == len(trials) else 1
