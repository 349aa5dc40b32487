"""Time and memory of listing, converting and auditing drawn photos, in a fresh process."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.harness import Bench, Case, Figure
from benchmarks.leaves import COPY_EVERY, draw_folder, draw_large, draw_small
from phytoscope.outputs import read_json

STAGE = """
import sys
from pathlib import Path
from phytoscope.ingest.convert import convert
from phytoscope.ingest.settings import IngestSettings
from phytoscope.listing import list_files, write_listing
from phytoscope.store import Provenance
photos, out = map(Path, sys.argv[1:3])
write_listing(out / "listing.parquet", list_files(photos), Provenance())
convert(out / "listing.parquet", IngestSettings(), out, out / "data.json", 0)
"""


def watch(command: list[str]) -> tuple[float, float, int]:
    """Wall seconds, and the CPU seconds and peak resident bytes of a process with its children."""
    start, peak, cpu = time.perf_counter(), 0, {}
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):  # a process may end between two looks
            family = [process, *process.children(recursive=True)]
            cpu.update({member.pid: sum(member.cpu_times()[:2]) for member in family})
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    if process.returncode:
        raise SystemExit("The conversion failed.")
    return time.perf_counter() - start, sum(cpu.values()), peak


def conversion(bench: Bench, _: str) -> Iterator[Figure]:
    for count, draw, size in (
        (5400, draw_small, "256 px"),
        (54_000, draw_small, "256 px"),
        (200, draw_large, "12 megapixels"),
    ):
        photos, out = (
            bench.once(f"photos {count}", partial(draw_folder, draw=draw, count=count)),
            bench.scratch / f"store {count}",
        )
        wall, cpu, peak = watch([sys.executable, "-c", STAGE, str(photos), str(out)])
        found = [sorted(int(Path(file).stem) for file in files) for files in read_json(out / "audit.json")["copies"]]
        planted = [[number - 1, number] for number in range(1, count, COPY_EVERY)] if draw is draw_small else []
        right = sum(numbers in planted for numbers in found)
        note = (
            f"{cpu:.0f} s of CPU, {peak / 1e9:.2f} GB; "
            f"{right} of {len(planted)} planted copies found, and {len(found) - right} other sets"
        )
        yield Figure(wall, part=f"{count:,} photos of {size}", note=note)


CASES = [Case("conversion", "s", conversion)]
