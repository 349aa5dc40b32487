"""Time and memory of listing, converting and auditing drawn photos: python -m benchmarks.conversion"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np
import psutil
from PIL import Image, ImageChops, ImageDraw

CLASSES = 38
COPY_EVERY = 100  # photos; each gets a flipped and cropped copy, to be found again
PHONE_SIZE = 4032, 3024
STAGE = """
import sys
from pathlib import Path
from phytoscope.ingest.convert import convert
from phytoscope.ingest.settings import IngestSettings
from phytoscope.listing import list_files, write_listing
from phytoscope.store import Provenance
photos, out = map(Path, sys.argv[1:3])
write_listing(out / "listing.parquet", list_files(photos), Provenance())
convert(out / "listing.parquet", IngestSettings(), out, out / "data.json", int(sys.argv[3]))
"""


@cache
def grain(size: tuple[int, int], variant: int, strength: int) -> Image.Image:
    """Sensor noise, which gives a JPEG the size and decoding cost of a real one."""
    noise = np.random.default_rng(variant).integers(0, strength, size[::-1], np.uint8)
    return Image.fromarray(noise).convert("RGB")


def leaf(seed: int) -> Image.Image:
    """A ragged, spotted leaf on a greyish card, so that boxes are derived too."""
    random = np.random.default_rng(seed)

    def near(*colour: int) -> tuple[int, ...]:
        return tuple((colour + random.integers(-8, 9, 3) + random.integers(-30, 31)).tolist())

    image = Image.new("RGB", (256, 256), near(130, 125, 135))
    draw = ImageDraw.Draw(image)
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    radii = random.uniform(65, 115, 2) * random.uniform(0.8, 1.1, (24, 1))
    outline = 128 + np.stack([np.cos(angles), np.sin(angles)], axis=1) * radii
    draw.polygon(outline.ravel().tolist(), near(int(random.integers(50, 110)), 140, 55))
    for centre in random.uniform(80, 176, (10, 2)):
        draw.circle(centre.tolist(), random.uniform(2, 8), near(100, 70, 40))
    return image


def draw_small(folder: Path, number: int) -> None:
    is_copy = number % COPY_EVERY == 1
    seed = number - is_copy
    image = ImageChops.add(leaf(seed), grain((256, 256), seed % 97, 16))
    if is_copy:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((256, 256), box=(10, 6, 248, 244))
    image.save(folder / f"class {seed % CLASSES}" / f"{number}.jpg", quality=88)


def draw_large(folder: Path, number: int) -> None:
    image = ImageChops.add(leaf(number).resize(PHONE_SIZE, Image.Resampling.NEAREST), grain(PHONE_SIZE, 0, 16))
    exif = Image.Exif()
    exif[0x0112] = 6 if number % 2 else 1  # every other one is a portrait
    image.save(folder / f"class {number % CLASSES}" / f"{number}.jpg", quality=92, exif=exif)


def draw_folder(folder: Path, draw: Callable[[Path, int], None], count: int, flat: bool = False) -> None:
    for number in range(CLASSES):
        (folder / f"class {number}").mkdir(parents=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(partial(draw, folder), range(count)))
    for photo in list(folder.glob("*/*")) if flat else ():
        photo.rename(folder / photo.name)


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


def measure(draw: Callable[[Path, int], None], count: int, size: str, workers: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        photos, out = Path(scratch, "photos"), Path(scratch, "out")
        draw_folder(photos, draw, count)
        kilobytes = sum(path.stat().st_size for path in photos.rglob("*.jpg")) / count / 1000
        wall, cpu, peak = watch([sys.executable, "-c", STAGE, str(photos), str(out), str(workers)])
        found = [
            sorted(int(Path(file).stem) for file in files)
            for files in json.loads((out / "audit.json").read_bytes())["copies"]
        ]
    planted = [[number - 1, number] for number in range(1, count, COPY_EVERY)] if draw is draw_small else []
    right = sum(numbers in planted for numbers in found)
    print(
        f"{count:,} photos of {size} ({kilobytes:,.0f} kB each): {wall:.1f} s wall, {cpu:.1f} s CPU, "
        f"{peak / 1e9:.2f} GB peak, {count / wall:,.1f} photos/s; "
        f"{right} of {len(planted)} planted copies found, and {len(found) - right} other sets"
    )
    return wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=54_000, help="of 256 px; a tenth as many are timed too")
    parser.add_argument("--large", type=int, default=200, help="photos of 12 megapixels")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.photos:
        tenth = measure(draw_small, arguments.photos // 10, "256 px", arguments.workers)
        whole = measure(draw_small, arguments.photos, "256 px", arguments.workers)
        print(f"Ten times the photos took {whole / tenth:.1f} times as long.")
    if arguments.large:
        measure(draw_large, arguments.large, "12 megapixels", arguments.workers)


if __name__ == "__main__":
    main()
