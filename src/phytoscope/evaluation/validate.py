"""The validate stage: calibrate a trained model on validation photos, score it there, and publish it."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from phytoscope.evaluation.calibration import box_slope_and_offset, class_slope, unfamiliar_above
from phytoscope.evaluation.running import found_in, run_on, truths_of
from phytoscope.evaluation.scores import Answers, labelled, rounded, score, write_resampled
from phytoscope.inference.model import class_probabilities, load_model
from phytoscope.metrics.detection import best_threshold
from phytoscope.metrics.matching import Found
from phytoscope.metrics.repeats import mean_intervals
from phytoscope.modelfile import HELD_OUT, SEEN, WEIGHTS, Card, read_card, write_card
from phytoscope.outputs import read_json, skip, skip_reason, write_json
from phytoscope.store import TRAIN, VALIDATION, Collection, Photo, Pixels, read_collection

Calibrated = tuple[Card, Found | Answers, list[Photo], dict[str, Any]]


def _detector(trained: Path, manifest: Collection, device: str) -> Calibrated:
    pixels = Pixels(Path("build/store/pixels.arrow"))
    model, photos = load_model(trained, device), manifest.part(VALIDATION)
    outputs, truths = (
        run_on(model, lambda photo: pixels[photo.key], photos),
        truths_of(photos, manifest.classes),
    )
    card = model.card.model_copy()
    card.calibration = box_slope_and_offset(found_in(outputs, photos, card), truths)
    found = found_in(outputs, photos, card)
    card.threshold, card.unfamiliar_above = (
        round(best_threshold(found, truths), 6),
        unfamiliar_above(outputs["strangeness"]),
    )
    return card, found, photos, {}


def _classifier(trained: Path, manifest: Collection) -> Calibrated:
    """From the outputs that training kept: of the validation photos, or else of each fold."""
    card, kept = read_card(trained), load_file(trained / HELD_OUT)
    prefix, split = ("", VALIDATION) if "logits" in kept else ("fold_", TRAIN)
    logits = kept[f"{prefix}logits"].astype(float)
    card.calibration = class_slope(logits, kept[f"{prefix}labels"]), 0
    card.unfamiliar_above = unfamiliar_above(kept[f"{prefix}strangeness"])
    extra = {}
    if "fold_folds" in kept:
        right, folds = kept["fold_logits"].argmax(1) == kept["fold_labels"], kept["fold_folds"]
        accuracies = [right[folds == fold].mean() for fold in np.unique(folds)]
        extra["folds"] = {"count": len(accuracies), **rounded(mean_intervals(accuracies))}
    return card, Answers.of(class_probabilities(card, logits)), manifest.held_out(split), extra


def validate(kind: str, device: str) -> None:
    trained, out = Path(f"build/trained/{kind}"), Path(f"models/{kind}")
    metrics, resampled = Path(f"metrics/validation/{kind}.json"), Path(f"build/resampled/validation-{kind}.json")
    if reason := skip_reason(trained):
        skip(reason, out, metrics, resampled)
        return
    manifest, detects = read_collection(Path(f"build/splits/{kind}.parquet")), kind == "detector"
    card, predicted, photos, extra = _detector(trained, manifest, device) if detects else _classifier(trained, manifest)
    scores = score(predicted, photos, manifest.classes, VALIDATION, read_json(Path("build/splits/metadata.json")))
    write_card(out, card)
    for name in (WEIGHTS, SEEN):
        shutil.copyfile(trained / name, out / name)
    write_json(metrics, labelled(scores.headline | extra, manifest.provenance, boxes=detects))
    write_resampled(resampled, scores, photos)
