"""The photos worth looking at: mistakes, doubtful labels, and where the classifier looked."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from safetensors.numpy import load_file

from phytoscope.canvas import Canvas, cut_out, fractions, labelled_regions
from phytoscope.inference.drawing import data_url, draw_boxes, shown, with_heat
from phytoscope.inference.model import class_probabilities
from phytoscope.modelfile import HELD_OUT
from phytoscope.report.results import Result
from phytoscope.store import TRAIN, VALIDATION, Corners, Pixels

SHOWN = 12
THUMBNAIL = Canvas(224, 224)
SUSPECT_ABOVE = 0.8
LABELLED, FOUND = (255, 255, 255), (255, 190, 60)


@dataclass(frozen=True)
class Picture:
    url: str
    caption: str
    file: str


class Galleries:
    def __init__(self, pixels: Pixels, result: Result) -> None:
        self._pixels, self._result = pixels, result
        self._photos = {photo.file: photo for photo in result.manifest.photos}

    def _cut(self, file: str, region: Corners) -> Image.Image:
        return Image.fromarray(cut_out(self._pixels[self._photos[file].key], file, THUMBNAIL, [region])[0])

    def disagreements(self, rows: Iterable[dict[str, Any]]) -> list[Picture]:
        firsts: dict[str, dict[str, Any]] = {}
        for row in rows:  # one crowded photo would fill the gallery
            firsts.setdefault(row["file"], row)
        return [
            Picture(
                data_url(self._cut(row["file"], row["region"])),
                f"Labelled {row['actual']}, taken for {row['label']} ({row['confidence']:.0%})",
                row["file"],
            )
            for row in list(firsts.values())[:SHOWN]
        ]

    def mistakes(self) -> list[dict[str, Any]]:
        wrong = [row for row in self._result.predictions if row["label"] != row["actual"]]
        return sorted(wrong, key=lambda row: -row["confidence"])

    def suspects(self) -> list[dict[str, Any]]:
        """Held-out photos that the classifier firmly puts in another class. Never test photos: mending only
        the test labels that a model disputes would raise its score."""
        kept, card = load_file(Path("build/trained/classifier") / HELD_OUT), self._result.card
        rows = []
        for name, split in (("logits", VALIDATION), ("fold_logits", TRAIN)):
            if name not in kept:
                continue
            regions = [
                (photo.file, *each)
                for photo in self._result.manifest.held_out(split)
                for each in labelled_regions(photo)
            ]
            for (file, actual, region), chances in zip(regions, class_probabilities(card, kept[name]), strict=True):
                label, confidence = card.classes[chances.argmax()], round(float(chances.max()), 4)
                if label != actual and confidence > SUSPECT_ABOVE:
                    rows.append(
                        {"file": file, "region": region, "actual": actual, "label": label, "confidence": confidence}
                    )
        return sorted(rows, key=lambda row: -row["confidence"])

    def heat_maps(self) -> list[Picture]:
        return [
            Picture(
                data_url(with_heat(self._cut(row["file"], row["region"]), row["heat"])),
                f"Taken for {row['label']}",
                row["file"],
            )
            for row in self._result.predictions
            if "heat" in row
        ]

    def detections(self) -> tuple[list[Picture], list[Picture]]:
        """Photos spread over the test split, and those with the most misses and false alarms."""
        rows = self._result.predictions
        spread = [rows[index] for index in np.unique(np.linspace(0, len(rows) - 1, SHOWN // 2).astype(int))]
        worst = sorted(
            (row for row in rows if row["missed"] + row["false"]), key=lambda row: -row["missed"] - row["false"]
        )
        return [self._detected(row) for row in spread], [self._detected(row) for row in worst[: SHOWN // 2]]

    def _detected(self, row: dict[str, Any]) -> Picture:
        photo = self._photos[row["file"]]
        image, size = shown(self._pixels[photo.key], photo.file, 420), (photo.width, photo.height)
        found = [box for box in reversed(row["boxes"]) if box["score"] >= self._result.card.threshold]
        draw_boxes(image, ((fractions(box.xyxy, *size), "", LABELLED) for box in photo.boxes or ()))
        name = "{label} {score:.0%}" if len(found) <= 4 else "{score:.0%}"  # more names would hide the photo
        draw_boxes(image, ((fractions(box["xyxy"], *size), name.format(**box), FOUND) for box in found))
        labels = ", ".join(sorted({box.label for box in photo.boxes or ()})) or "nothing"
        taken = ", ".join(sorted({box["label"] for box in found})) or "nothing"
        return Picture(
            data_url(image),
            f"Labelled {labels}, found {taken}. {row['missed']} missed, {row['false']} false.",
            photo.file,
        )
