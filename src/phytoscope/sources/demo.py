"""The demo data set: drawn leaves with lesions. Its scores show that the pipeline works, and nothing about plants."""

import io
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

SIDE = 192
OVERSAMPLING = 2
Colour = tuple[int, int, int]

# class: (least and most lesions, their radius as a share of the leaf's length, their colour, their halo's)
DISEASES: dict[str, tuple[tuple[int, int], float, Colour, Colour]] = {
    "healthy": ((0, 0), 0, (0, 0, 0), (0, 0, 0)),
    "blight": ((2, 4), 0.09, (62, 42, 28), (150, 140, 50)),
    "mildew": ((4, 8), 0.06, (228, 232, 222), (170, 200, 160)),
    "rust": ((14, 28), 0.022, (205, 95, 20), (225, 180, 50)),
}


def _leaf_points(
    along: NDArray[np.float64], across: NDArray[np.float64], pose: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Pixels of points given along the midrib (0 to 1) and towards the edge (-1 to 1)."""
    x, y, length, breadth, angle = pose
    width = across * breadth * np.sin(np.pi * along**0.8)
    turned = ((along - 0.5) + 1j * width) * length * np.exp(1j * angle)
    return np.column_stack([x + turned.real, y + turned.imag])


def _draw_leaf(image: Image.Image, disease: str, pose: NDArray[np.float64], random: np.random.Generator) -> list[int]:
    along = np.linspace(0, 1, 40)
    outline = _leaf_points(np.r_[along, along[::-1]], np.repeat([1.0, -1.0], 40), pose)
    green = random.integers((45, 110, 35), (85, 155, 70))
    blade = Image.new("RGB", image.size, tuple(green.tolist()))
    pen = ImageDraw.Draw(blade)
    veins = [
        (0.0, 1.0, 0.0),
        *((start, start + 0.16, side) for start in (0.12, 0.3, 0.48, 0.66) for side in (-0.9, 0.9)),
    ]
    for start, end, side in veins:
        points = _leaf_points(np.array([start, end]), np.array([0, side]), pose)
        pen.line(points.ravel().tolist(), tuple((green + 35).tolist()), OVERSAMPLING)
    (least, most), radius, colour, halo = DISEASES[disease]
    count = random.integers(least, most + 1)
    for centre in _leaf_points(random.uniform(0.15, 0.85, count), random.uniform(-0.75, 0.75, count), pose):
        radii = radius * pose[2] * random.uniform(0.7, 1.3, 2)
        for size, fill in ((1.4 * radii, halo), (radii, colour)):
            pen.ellipse([*(centre - size), *(centre + size)], fill)
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), 255)
    image.paste(blade.filter(ImageFilter.BoxBlur(1)), mask=mask)
    return [round(edge / OVERSAMPLING) for edge in mask.getbbox() or ()]


def draw_photo(disease: str, number: int) -> tuple[Image.Image, list[list[int]]]:
    """One or two leaves on soil, and their boxes."""
    random = np.random.default_rng([list(DISEASES).index(disease), number])
    side = SIDE * OVERSAMPLING
    soil = np.array([135, 120, 105]) * random.uniform(0.75, 1.2) + random.normal(0, 12, (8, 8, 1))
    image = Image.fromarray(soil.clip(0, 255).astype(np.uint8)).resize((side, side), Image.Resampling.BICUBIC)
    places = [(0.5, 0.5, 0.72)] if random.random() < 0.65 else [(0.29, 0.31, 0.48), (0.71, 0.69, 0.48)]
    boxes = []
    for place in places:
        x, y, length = side * (np.array(place) + random.uniform(-0.07, 0.07, 3))
        pose = np.array([x, y, length, random.uniform(0.24, 0.34), random.uniform(0, 2 * np.pi)])
        boxes.append(_draw_leaf(image, disease, pose, random))
    grainy = np.asarray(image.reduce(OVERSAMPLING)) + random.normal(0, 4, (SIDE, SIDE, 1))
    return Image.fromarray(grainy.clip(0, 255).astype(np.uint8)), boxes


def write_demo(path: Path, photos: int) -> None:
    """A zip of class folders and boxes.csv."""
    rows = ["filename,width,height,class,xmin,ymin,xmax,ymax"]
    with zipfile.ZipFile(path, "w") as archive:
        for index in range(photos):
            number, kind = divmod(index, len(DISEASES))
            disease = list(DISEASES)[kind]
            image, boxes = draw_photo(disease, number)
            image.save(encoded := io.BytesIO(), "JPEG", quality=90)
            name = f"{disease}/{disease}_{number:04}.jpg"
            archive.writestr(zipfile.ZipInfo(name), encoded.getvalue())  # a bare ZipInfo has a fixed date
            rows += [",".join(map(str, [name, SIDE, SIDE, disease, *box])) for box in boxes]
        archive.writestr(zipfile.ZipInfo("boxes.csv"), "\n".join(rows) + "\n")
