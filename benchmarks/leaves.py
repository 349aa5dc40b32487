"""Drawn leaves in class folders, small or from a phone, that cost as much to decode as real ones."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw

CLASSES = 38
COPY_EVERY = 100  # photos; each gets a flipped and cropped copy, to be found again
PHONE_SIZE = 4032, 3024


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
