"""Diagnosing photos with saved or exported models."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from phytoscope.canvas import WHOLE, Canvas, cut_out, fractions, stretch
from phytoscope.errors import UserError
from phytoscope.inference.heat import heat_map
from phytoscope.inference.model import Model, box_confidences, class_probabilities, load_model
from phytoscope.inference.seams import detect
from phytoscope.modelfile import find_models, read_card
from phytoscope.photos import as_rgb, check_size, storable
from phytoscope.store import NOTHING_FOUND, Corners
from phytoscope.tiling import tiles

CHUNK = 16
NOT_RECOGNISED = "not recognised"
ONLY_IF_PRESENT = ("heat", "certainty", "taken", "position")


@dataclass(frozen=True)
class Upload:
    """A photo's file, already read."""

    name: str
    data: bytes


Source = str | os.PathLike[str] | Upload | Image.Image | NDArray[np.uint8]


@dataclass
class FoundBox:
    label: str
    score: float
    xyxy: Corners  # pixels of the upright, full-size photo
    classifier_label: str | None = None  # the second opinion of a classifier that learned from boxes


@dataclass
class Prediction:
    file: str
    width: int
    height: int
    label: str | None = None  # the best guess, even if unfamiliar; None if a detector found nothing
    confidence: float = 0
    unfamiliar: bool = False  # unlike the training photos, so the label means little
    boxes: list[FoundBox] = field(default_factory=list)
    heat: list[list[float]] | None = None  # from 0 to 1 over the photo, where the evidence for the label lies
    certainty: float | None = None  # how sure the detector is of the box that it is least sure to show or to hide
    taken: str | None = None  # from EXIF, if asked for
    position: tuple[float, float] | None = None  # likewise: degrees north and east

    @property
    def diagnosis(self) -> str:
        """What people are shown."""
        return NOT_RECOGNISED if self.unfamiliar else self.label or NOTHING_FOUND

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name not in ONLY_IF_PRESENT or value}


@dataclass(frozen=True)
class Unreadable:
    file: str
    error: str


class _Opened:
    """A photo in the form that training saw it, so that predicting reproduces evaluation."""

    def __init__(self, source: Source, stored_side: int, exif: bool) -> None:
        self.content: bytes | Image.Image
        if isinstance(source, Image.Image | np.ndarray):
            if isinstance(source, np.ndarray) and (
                source.dtype != np.uint8 or source.shape[2:] not in ((), (3,), (4,))
            ):
                raise UserError(
                    f"An array must be uint8 of shape (height, width, 3), not {source.dtype} {source.shape}."
                )
            self.content = as_rgb(source if isinstance(source, Image.Image) else Image.fromarray(source))
            self.prediction = Prediction(str(getattr(source, "filename", "")), *self.content.size)
            return
        upload = source if isinstance(source, Upload) else read_file(Path(source))
        stored = storable(upload.data, upload.name, stored_side)
        self.content, self.prediction = stored.data, Prediction(upload.name, stored.width, stored.height)
        if exif:
            taken = stored.shot.taken
            self.prediction.taken, self.prediction.position = taken.isoformat() if taken else None, stored.shot.position

    def cut(self, canvas: Canvas, regions: Sequence[Corners] = (WHOLE,)) -> list[NDArray[np.uint8]]:
        if isinstance(self.content, bytes):
            return cut_out(self.content, self.prediction.file, canvas, regions)
        return [stretch(self.content, canvas, region) for region in regions]


def read_file(path: Path) -> Upload:
    try:
        check_size(path.stat().st_size, str(path))
        return Upload(str(path), path.read_bytes())
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. Check the name.") from error


def _try_open(opener: Callable[[Source], _Opened], source: Source) -> _Opened | Unreadable:
    try:
        return opener(source)
    except UserError as error:
        name = source.name if isinstance(source, Upload) else source if isinstance(source, str | os.PathLike) else ""
        return Unreadable(str(name), str(error))


class Predictor:
    """`Predictor("models")("leaf.jpg")` gives a Prediction. It also takes a PIL image or an RGB array."""

    def __init__(self, models: str | os.PathLike[str], device: str = "auto", exif: bool = False) -> None:
        folders = find_models(Path(models))
        exported = all(read_card(folder).exported for folder in folders.values())
        with ThreadPoolExecutor() as pool:  # loading is most of a cold start, and ONNX Runtime can do both at once
            each = (pool.map if exported else map)(partial(load_model, device=device), folders.values())
            loaded = dict(zip(folders, each, strict=True))
        self.detector, self.classifier = loaded.get("detector"), loaded.get("classifier")
        self.cards = {kind: model.card for kind, model in loaded.items()}
        side = max(card.provenance.stored_side for card in self.cards.values())
        self._open = partial(_Opened, stored_side=side, exif=exif)

    def __call__(self, photo: Source, heat: bool = False) -> Prediction:
        opened = self._open(photo)
        self._predict([opened], map, heat)
        return opened.prediction

    def stream(self, photos: Iterable[Source]) -> Iterator[Prediction | Unreadable]:
        """Results in order, in flat memory. A bad file does not stop the rest."""
        remaining, size = iter(photos), 1 if self.detector and self.detector.card.tiled_side else CHUNK
        with ThreadPoolExecutor(min(os.cpu_count() or 1, CHUNK)) as pool:
            while chunk := list(pool.map(partial(_try_open, self._open), islice(remaining, size))):
                if readable := [each for each in chunk if isinstance(each, _Opened)]:
                    self._predict(readable, pool.map, heat=False)
                yield from (each.prediction if isinstance(each, _Opened) else each for each in chunk)

    def _predict(self, photos: list[_Opened], mapper: Any, heat: bool) -> None:
        if self.detector:
            _detect(self.detector, photos, mapper)
        if self.classifier and self.classifier.card.crops and self.detector:
            for photo in photos:
                _classify_boxes(self.classifier, photo)
        elif self.classifier:
            _classify(self.classifier, photos, mapper, heat)


def _detect(model: Model, photos: list[_Opened], mapper: Any) -> None:
    card, predictions = model.card, [photo.prediction for photo in photos]
    regions = [tiles(each.width, each.height, card.canvas, card.tiled_side) for each in predictions]
    images = list(mapper(lambda photo, own: photo.cut(card.canvas, own), photos, regions))
    for prediction, outputs in zip(predictions, detect(model, images, regions), strict=True):
        scores, labels = box_confidences(card, outputs["scores"]), outputs["labels"]
        corners = (outputs["boxes"].astype(float) * ((prediction.width, prediction.height) * 2)).round(2).tolist()
        prediction.certainty = round(float(np.maximum(scores, 1 - scores).min(initial=1)), 6)
        prediction.boxes = [
            FoundBox(card.classes[labels[index]], round(float(scores[index]), 6), tuple(corners[index]))
            for index in np.flatnonzero((scores >= card.threshold) & (scores > 0))
        ]
        prediction.unfamiliar = bool(outputs["strangeness"] > card.unfamiliar_above)
        if prediction.boxes or (prediction.unfamiliar and len(scores)):
            prediction.label, prediction.confidence = card.classes[labels[0]], round(float(scores[0]), 6)


def _set_label(prediction: Prediction, classes: list[str], chances: NDArray[np.float64]) -> None:
    prediction.label, prediction.confidence = classes[chances.argmax()], round(float(chances.max()), 6)


def _classify(model: Model, photos: list[_Opened], mapper: Any, heat: bool) -> None:
    card = model.card
    outputs = model.run(images := list(mapper(lambda photo: photo.cut(card.canvas)[0], photos)))
    for row, prediction in enumerate(photo.prediction for photo in photos):
        _set_label(prediction, card.classes, class_probabilities(card, outputs["logits"][row]))
        prediction.unfamiliar = bool(outputs["strangeness"][row] > card.unfamiliar_above)
        if heat:
            prediction.heat = heat_map(model, images[row], {name: value[row] for name, value in outputs.items()})


def _classify_boxes(model: Model, photo: _Opened) -> None:
    card, prediction = model.card, photo.prediction
    if not prediction.boxes:
        return
    regions = [fractions(box.xyxy, prediction.width, prediction.height) for box in prediction.boxes]
    chances = class_probabilities(card, model.run(photo.cut(card.canvas, regions))["logits"])
    for box, own in zip(prediction.boxes, chances, strict=True):
        box.classifier_label = card.classes[own.argmax()]
    _set_label(prediction, card.classes, np.average(chances, 0, [box.score for box in prediction.boxes]))
