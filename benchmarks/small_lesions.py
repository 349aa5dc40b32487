"""Draws photos of several shapes with dozens of small lesions each, as a folder for `phytoscope init`."""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SHAPES = ((800, 600), (600, 800), (960, 480), (700, 700))
LESIONS = {"rust": (200, 100, 25), "scab": (55, 45, 35), "mildew": (220, 228, 215)}


def draw(number: int) -> tuple[Image.Image, list[str]]:
    random = np.random.default_rng(number)
    size = SHAPES[number % len(SHAPES)]
    foliage = np.array([70, 125, 55]) + random.normal(0, 22, (14, 14, 1)) + random.normal(0, 6, (14, 14, 3))
    image = Image.fromarray(foliage.clip(0, 255).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)
    pen, rows, centres = ImageDraw.Draw(image), [], []
    for _ in range(random.integers(25, 60)):
        centre, radii, label = (
            random.uniform(15, np.array(size) - 15),
            random.uniform(7, 14, 2),
            random.choice(list(LESIONS)),
        )
        if all(np.abs(centre - other).max() > 26 for other in centres):
            centres.append(centre)
            box = np.r_[centre - radii, centre + radii].round().astype(int).tolist()
            pen.ellipse(box, tuple((LESIONS[label] + random.integers(-20, 20, 3)).tolist()))
            rows.append(",".join(map(str, [f"{number}.jpg", label, *box])))
    return image.filter(ImageFilter.BoxBlur(1)), rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir()
    table = ["filename,class,xmin,ymin,xmax,ymax"]
    for index in range(100):
        photo, boxes = draw(index)
        photo.save(folder / f"{index}.jpg", quality=90)
        table += boxes
    (folder / "boxes.csv").write_text("\n".join(table) + "\n", encoding="utf-8")
