"""A model's outputs on the photos of a collection, in flat memory."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phytoscope.canvas import cut_out, labelled_regions
from phytoscope.inference.model import Model, Outputs, box_confidences, joined
from phytoscope.inference.seams import detect
from phytoscope.metrics.matching import Found, Truths
from phytoscope.modelfile import Card
from phytoscope.progress import progress
from phytoscope.store import Corners, Photo, numbered
from phytoscope.tiling import tiles

CHUNK = 128  # images
Read = Callable[[Photo], bytes]


def _chunks(regions: list[list[Corners]]) -> Iterator[range]:
    start = images = 0
    for end, own in enumerate(regions, 1):
        images += len(own)
        if images >= CHUNK or end == len(regions):
            yield range(start, end)
            start, images = end, 0


def _padded(photos: list[Outputs]) -> Outputs:
    """A detector's outputs with a row per photo. An empty place scores 0."""
    most = max(len(each["scores"]) for each in photos)

    def filled(values: NDArray[Any]) -> NDArray[Any]:
        return np.pad(values, [(0, most - len(values))] + [(0, 0)] * (values.ndim - 1)) if values.ndim else values

    return {name: np.stack([filled(each[name]) for each in photos]) for name in photos[0]}


def run_on(model: Model, read: Read, photos: Sequence[Photo]) -> Outputs:
    """One row per photo for a detector, and one per labelled photo or box for a classifier."""
    card, parts = model.card, []
    if detects := card.kind == "detector":
        regions = [tiles(photo.width, photo.height, card.canvas, card.tiled_side) for photo in photos]
    else:
        regions = [[region for _, region in labelled_regions(photo)] for photo in photos]

    with ThreadPoolExecutor() as pool, progress(photos, "Predicting", "photo") as bar:
        for rows in _chunks(regions):
            cuts = list(
                pool.map(lambda row: cut_out(read(photos[row]), photos[row].file, card.canvas, regions[row]), rows)
            )
            if detects:
                parts += detect(model, cuts, [regions[row] for row in rows])
            elif images := [image for each in cuts for image in each]:
                parts.append(model.run(images))
            bar.update(len(rows))
    return _padded(parts) if detects else joined(parts)


def found_in(outputs: Outputs, photos: Sequence[Photo], card: Card) -> Found:
    present = outputs["scores"] > 0
    sizes = np.array([(photo.width, photo.height) * 2 for photo in photos])
    boxes, scores = outputs["boxes"].astype(float) * sizes[:, None], box_confidences(card, outputs["scores"])
    return Found(np.nonzero(present)[0], outputs["labels"][present], boxes[present], scores[present])


def truths_of(photos: Sequence[Photo], classes: list[str]) -> Truths:
    ids = numbered(classes)
    owned = [(index, box) for index, photo in enumerate(photos) for box in photo.boxes or ()]
    return Truths(
        np.array([index for index, _ in owned], int),
        np.array([ids[box.label] for _, box in owned], int),
        np.array([box.xyxy for _, box in owned], float).reshape(-1, 4),
        np.array([box.ignore for _, box in owned], bool),
        np.array([box.crowd for _, box in owned], bool),
    )
