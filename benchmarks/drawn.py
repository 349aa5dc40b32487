"""Draws photos with dozens of small lesions each, as a folder for `phytoscope init`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

Size = tuple[int, int]
LESIONS = {"rust": (200, 100, 25), "scab": (55, 45, 35), "mildew": (220, 228, 215)}
SETS: dict[str, tuple[int, Sequence[Size], Size]] = {  # photos, their shapes, and the lesions' diameters
    "small": (100, ((800, 600), (600, 800), (960, 480), (700, 700)), (14, 28)),
    "large": (30, ((4000, 3000), (3000, 4000)), (20, 40)),
}


def draw(number: int, size: Size, diameters: Size) -> tuple[Image.Image, list[str]]:
    random = np.random.default_rng(number)
    foliage = np.array([70, 125, 55]) + random.normal(0, 22, (14, 14, 1)) + random.normal(0, 6, (14, 14, 3))
    image = Image.fromarray(foliage.clip(0, 255).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)
    pen, rows, centres, margin = ImageDraw.Draw(image), [], [], diameters[1] / 2 + 1
    for _ in range(random.integers(25, 60)):
        centre, radii = random.uniform(margin, np.array(size) - margin), random.uniform(*diameters, 2) / 2
        label = random.choice(list(LESIONS))
        if all(np.abs(centre - other).max() > diameters[1] - 2 for other in centres):
            centres.append(centre)
            box = np.r_[centre - radii, centre + radii].round().astype(int).tolist()
            pen.ellipse(box, tuple((LESIONS[label] + random.integers(-20, 20, 3)).tolist()))
            rows.append(",".join(map(str, [f"{number}.jpg", *size, label, *box])))
    return image.filter(ImageFilter.BoxBlur(1)), rows


def write_lesions(folder: Path, photos: int, shapes: Sequence[Size], diameters: Size) -> Path:
    folder.mkdir()
    table = ["filename,width,height,class,xmin,ymin,xmax,ymax"]
    for index in range(photos):
        photo, boxes = draw(index, shapes[index % len(shapes)], diameters)
        photo.save(folder / f"{index}.jpg", quality=90)
        table += boxes
    (folder / "boxes.csv").write_text("\n".join(table) + "\n", encoding="utf-8")
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS, help="photos of half a megapixel, or of twelve")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    write_lesions(arguments.folder, *SETS[arguments.set])
