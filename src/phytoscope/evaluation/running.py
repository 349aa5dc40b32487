"""A model's outputs on the photos of a collection, in flat memory."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from phytoscope.canvas import WHOLE, cut_out, labelled_regions
from phytoscope.inference.model import Model, Outputs, box_confidences, joined
from phytoscope.metrics.matching import Found, Truths
from phytoscope.modelfile import Card
from phytoscope.progress import progress
from phytoscope.store import Corners, Photo

CHUNK = 128
Read = Callable[[Photo], bytes]


def run_on(model: Model, read: Read, photos: Sequence[Photo]) -> Outputs:
    """One row per photo for a detector, and one per labelled photo or box for a classifier."""

    def regions(photo: Photo) -> list[Corners]:
        return [WHOLE] if model.card.kind == "detector" else [region for _, region in labelled_regions(photo)]

    parts = []
    with ThreadPoolExecutor() as pool, progress(photos, "Predicting", "photo") as bar:
        for start in range(0, len(photos), CHUNK):
            chunk = photos[start : start + CHUNK]
            cuts = pool.map(lambda photo: cut_out(read(photo), photo.file, model.card.canvas, regions(photo)), chunk)
            if images := [image for each in cuts for image in each]:
                parts.append(model.run(images))
            bar.update(len(chunk))
    return joined(parts)


def found_in(outputs: Outputs, photos: Sequence[Photo], card: Card) -> Found:
    present = outputs["scores"] > 0
    sizes = np.array([(photo.width, photo.height) * 2 for photo in photos])
    boxes, scores = outputs["boxes"].astype(float) * sizes[:, None], box_confidences(card, outputs["scores"])
    return Found(np.nonzero(present)[0], outputs["labels"][present], boxes[present], scores[present])


def truths_of(photos: Sequence[Photo], classes: list[str]) -> Truths:
    ids = {name: index for index, name in enumerate(classes)}
    owned = [(index, box) for index, photo in enumerate(photos) for box in photo.boxes or ()]
    return Truths(
        np.array([index for index, _ in owned], int),
        np.array([ids[box.label] for _, box in owned], int),
        np.array([box.xyxy for _, box in owned], float).reshape(-1, 4),
        np.array([box.ignore for _, box in owned], bool),
        np.array([box.crowd for _, box in owned], bool),
    )
