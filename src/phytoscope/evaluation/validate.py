"""The validate stage: calibrate a trained model on validation photos, score it there, and publish it."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from phytoscope.evaluation.calibration import box_slope_and_offset, class_slope, unfamiliar_above
from phytoscope.evaluation.running import found_in, run_on, truths_of
from phytoscope.evaluation.scores import classifier_scores, detector_scores, labelled, rounded
from phytoscope.inference.model import class_probabilities, load_model
from phytoscope.metrics.detection import best_threshold
from phytoscope.metrics.repeats import mean_intervals
from phytoscope.modelfile import HELD_OUT, SEEN, WEIGHTS, Card, read_card, write_card
from phytoscope.outputs import skip, skip_reason, write_json
from phytoscope.store import TRAIN, VALIDATION, Collection, Pixels, read_collection


def _detector(trained: Path, pixels: Pixels, manifest: Collection, device: str) -> tuple[Card, dict[str, Any]]:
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
    return card, detector_scores(found, photos, manifest.classes, VALIDATION).headline


def _classifier(trained: Path, manifest: Collection) -> tuple[Card, dict[str, Any]]:
    """From the outputs that training kept: of the validation photos, or else of each fold."""
    card, kept = read_card(trained), load_file(trained / HELD_OUT)
    prefix, split = ("", VALIDATION) if "logits" in kept else ("fold_", TRAIN)
    logits = kept[f"{prefix}logits"].astype(float)
    card.calibration = class_slope(logits, kept[f"{prefix}labels"]), 0
    card.unfamiliar_above = unfamiliar_above(kept[f"{prefix}strangeness"])
    headline = classifier_scores(
        class_probabilities(card, logits), manifest.part(split), manifest.classes, VALIDATION
    ).headline
    if "fold_folds" in kept:
        right, folds = kept["fold_logits"].argmax(1) == kept["fold_labels"], kept["fold_folds"]
        accuracies = [right[folds == fold].mean() for fold in np.unique(folds)]
        headline["folds"] = {"count": len(accuracies), **rounded(mean_intervals(accuracies))}
    return card, headline


def validate(trained: Path, pixels: Path, manifest_path: Path, out: Path, metrics: Path, device: str) -> None:
    if reason := skip_reason(trained):
        skip(reason, out, metrics)
        return
    manifest = read_collection(manifest_path)
    detects = read_card(trained).kind == "detector"
    card, headline = _detector(trained, Pixels(pixels), manifest, device) if detects else _classifier(trained, manifest)
    write_card(out, card)
    for name in (WEIGHTS, SEEN):
        shutil.copyfile(trained / name, out / name)
    write_json(metrics, labelled(headline, manifest.provenance, boxes=detects))
