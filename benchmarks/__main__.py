"""Times phytoscope beside its peers, and everything else that people wait for. Run it on an idle machine."""

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

import torch

from benchmarks import captured, conversion, side_by_side, waits
from benchmarks.harness import Bench
from phytoscope.tables import markdown

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", metavar="PATTERN", default="", help="the cases whose name matches")
parser.add_argument("--repeats", type=int, default=3, help="of which the median is reported (default: 3)")
parser.add_argument("--json", action="store_true")
arguments = parser.parse_args()

rows = []
with tempfile.TemporaryDirectory() as scratch:
    bench = Bench(Path(scratch), arguments.repeats)
    for case in (*side_by_side.CASES, *captured.CASES, *waits.CASES, *conversion.CASES):
        if not re.search(arguments.only, case.name):
            continue
        runnable = case.device == "cpu" or torch.cuda.is_available()
        for row in case.rows(case.measure(bench, case.device) if runnable else None):
            print(json.dumps(row), file=sys.stderr, flush=True)  # at once, in case a later case fails
            rows.append(row)
if not rows:
    sys.exit(f"No case's name matches {arguments.only}.")
readable = [{key: f"{value:g}" if isinstance(value, float) else value for key, value in row.items()} for row in rows]
print(json.dumps(rows, indent=1) if arguments.json else markdown(readable))
