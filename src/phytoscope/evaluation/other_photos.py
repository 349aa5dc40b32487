"""Scoring saved models on another collection."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from phytoscope.canvas import labelled_regions
from phytoscope.errors import UserError
from phytoscope.evaluation.class_map import class_map
from phytoscope.evaluation.running import found_in, run_on
from phytoscope.evaluation.scores import Answers, score
from phytoscope.inference.model import class_probabilities, load_model
from phytoscope.ingest.audit import require_usable
from phytoscope.ingest.settings import IngestSettings
from phytoscope.ingest.survey import survey
from phytoscope.listing import Reader, list_files
from phytoscope.modelfile import Card, find_models, never_seen, read_card, seen_keys
from phytoscope.photos import storable
from phytoscope.store import TEST, Photo, Provenance, by_column


def _translated(photos: list[Photo], names: dict[str, str], card: Card) -> list[Photo]:
    """The photos that this model can be scored on, in its own class names."""
    kept = []
    for photo in photos:
        boxes = photo.boxes and tuple(replace(box, label=names[box.label]) for box in photo.boxes if box.label in names)
        if card.kind == "detector":
            if boxes or photo.boxes == ():
                kept.append(replace(photo, label=None, boxes=boxes))
        elif photo.label is not None and not (card.crops and boxes):
            if photo.label in names:
                kept.append(replace(photo, label=names[photo.label]))
        elif labelled_regions(cropped := replace(photo, label=None, boxes=boxes)):
            kept.append(cropped)
    return kept if any(map(labelled_regions, kept)) else []


def score_folder(
    models: Path, folder: Path, map_path: Path | None, split: str | None, settings: IngestSettings
) -> dict[str, Any]:
    folders = {path: read_card(path) for path in find_models(models).values()}
    entries = list_files(folder)
    found = survey(entries, Provenance(), settings)
    require_usable(found, settings, "`phytoscope inspect`")
    collection, by_hash = found.collection, {entry.sha256: entry for entry in entries}
    if all(photo.unreviewed for photo in collection.photos):
        raise UserError(
            f"{folder} holds only a model's proposals, which are no truth to score on. Give labelled photos."
        )
    chosen = [photo for photo in collection.photos if split in (None, photo.split) and not photo.unreviewed]
    if not chosen:
        raise UserError(f"{folder} has no {split} split. Leave out --split to score all of it.")

    seen = {key for path in folders for key in seen_keys(path)}
    new = {photo.file for photo in never_seen(collection.photos, seen)}
    unseen = [photo for photo in chosen if photo.file in new]
    if not unseen:
        raise UserError(
            f"The models learned from all of these photos in {folder}, or from their copies. Give new ones."
        )

    names = class_map(map_path, collection.classes, [name for card in folders.values() for name in card.classes])
    result: dict[str, Any] = {}
    with Reader() as reader:
        for path, card in folders.items():
            photos = _translated(unseen, {theirs: ours for theirs, ours in names.items() if ours in card.classes}, card)
            if not photos:
                continue

            def read(photo: Photo, side: int = card.provenance.stored_side) -> bytes:
                return storable(reader.read(by_hash[photo.key]), photo.file, side).data

            outputs, detects = run_on(load_model(path), read, photos), card.kind == "detector"
            predicted = (
                found_in(outputs, photos, card) if detects else Answers.of(class_probabilities(card, outputs["logits"]))
            )
            headline = score(predicted, photos, card.classes, TEST, by_column(collection.photos)).headline
            for column, values in headline.pop("by", {}).items():
                for value, figures in values.items():
                    result.setdefault("by", {}).setdefault(column, {}).setdefault(value, {}).update(figures)
            result |= headline | ({"boxes": "derived"} if detects and collection.provenance.derived_boxes else {})
    if not result:
        raise UserError(
            f"Nothing in {folder} has a class that the models know (a detector also needs boxes). "
            "Pair the names in a CSV of two columns, and give it as --classes."
        )
    unknown = [name for name in collection.classes if name not in names]
    return result | {"seen_photos_left_out": len(chosen) - len(unseen), "unknown_classes_left_out": unknown}
