"""The evaluate stage, which alone scores the test photos."""

from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from phytoscope.canvas import cut_out, labelled_regions
from phytoscope.errors import UserError
from phytoscope.evaluation.running import found_in, run_on, truths_of
from phytoscope.evaluation.scores import DIGITS, Answers, labelled, score, write_resampled
from phytoscope.inference.heat import heat_map
from phytoscope.inference.model import Model, Outputs, class_probabilities, load_model
from phytoscope.metrics.detection import mistakes_per_photo, pooled_curve
from phytoscope.metrics.matching import Found
from phytoscope.modelfile import HEADLINE, Card, never_seen, seen_keys
from phytoscope.outputs import read_json, skip, skip_reason, write_json
from phytoscope.store import TEST, Photo, Pixels, read_collection
from phytoscope.text import write_csv

Rows = list[dict[str, Any]]
HEAT_MAPS = 6
TABLES = {"detector": "precision_recall", "classifier": "confusion"}


def _detections(outputs: Outputs, photos: list[Photo], card: Card) -> tuple[Found | Answers, Rows, Rows]:
    found = found_in(outputs, photos, card)
    truths = truths_of(photos, card.classes)
    missed, false = mistakes_per_photo(found, truths, card.threshold, len(photos))
    rows: Rows = [
        {"file": photo.file, "missed": int(missed[row]), "false": int(false[row]), "boxes": []}
        for row, photo in enumerate(photos)
    ]
    for photo, label, xyxy, sure in zip(*(column.tolist() for column in found), strict=True):
        rows[photo]["boxes"].append({"label": card.classes[label], "score": sure, "xyxy": xyxy})
    curve = [
        {"recall": round(recall, 2), "precision": round(precision, DIGITS)}
        for recall, precision in pooled_curve(found, truths)
    ]
    return found, rows, curve


def _classifications(outputs: Outputs, photos: list[Photo], card: Card) -> tuple[Found | Answers, Rows, Rows]:
    probabilities = class_probabilities(card, outputs["logits"])
    regions = [(photo, *each) for photo in photos for each in labelled_regions(photo)]
    rows = [
        {
            "file": photo.file,
            "region": region,
            "actual": actual,
            "label": card.classes[chances.argmax()],
            "confidence": float(chances.max()),
        }
        for (photo, actual, region), chances in zip(regions, probabilities, strict=True)
    ]
    return (
        Answers.of(probabilities),
        rows,
        [{"actual": row["actual"], "predicted": row["label"]} for row in rows],
    )


def _add_heat(model: Model, pixels: Pixels, photos: list[Photo], rows: Rows) -> None:
    """For the report: heat maps of a few examples, spread over the classes."""
    keys, by_class = {photo.file: photo.key for photo in photos}, sorted(rows, key=lambda row: row["actual"])
    for index in np.unique(np.linspace(0, len(rows) - 1, HEAT_MAPS).astype(int)):
        row = by_class[index]
        (image,) = cut_out(pixels[keys[row["file"]]], row["file"], model.card.canvas, [row["region"]])
        row["heat"] = heat_map(model, image, {name: value[0] for name, value in model.run([image]).items()})


def _write_table(path: Path, rows: Rows, card: Card) -> None:
    """Every prediction in full precision, as `phytoscope score --predictions` reads them."""
    if card.kind == "detector":
        boxes = ([row["file"], box["label"], box["score"], *box["xyxy"]] for row in rows for box in row["boxes"])
        write_csv(path, ("filename", "label", "score", "xmin", "ymin", "xmax", "ymax"), boxes)
    else:
        numbered = (enumerate(own, 1) for _, own in groupby(rows, lambda row: row["file"]))
        answers = ([row["file"], row["label"], row["confidence"], box] for own in numbered for box, row in own)
        write_csv(path, ("filename", "label", "confidence", "box"), answers)


def evaluate(kind: str, device: str) -> None:
    folder, plots, metrics = Path(f"models/{kind}"), Path(f"plots/{kind}"), Path(f"metrics/{kind}.json")
    predictions, resampled = Path(f"build/predictions/{kind}.json"), Path(f"build/resampled/test-{kind}.json")
    if reason := skip_reason(folder):
        skip(reason, metrics, predictions, resampled)
        predictions.with_suffix(".csv").touch()
        for name in ("per_class", TABLES[kind]):
            write_json(plots / f"{name}.json", [])
        return
    model, pixels = load_model(folder, device), Pixels(Path("build/store/pixels.arrow"))
    manifest = read_collection(Path(f"build/splits/{kind}.parquet"))
    photos = never_seen(manifest.part(TEST), seen_keys(folder))
    if not any(map(labelled_regions, photos)):
        raise UserError(
            f"The {kind} in start_from has learned from all the test photos. Add new photos, or start without it."
        )
    if left_out := len(manifest.part(TEST)) - len(photos):
        print(f"Left out {left_out} test photos that the {kind} in start_from had learned from.")
    outputs = run_on(model, lambda photo: pixels[photo.key], photos)
    predicted, rows, table = (_detections if kind == "detector" else _classifications)(outputs, photos, model.card)
    scores = score(predicted, photos, model.card.classes, TEST, read_json(Path("build/splits/metadata.json")))
    unfamiliar = round(float(np.mean(outputs["strangeness"] > model.card.unfamiliar_above)), DIGITS)
    headline = labelled(
        {**scores.headline, "unfamiliar_share": unfamiliar}, manifest.provenance, boxes=kind == "detector"
    )
    write_json(metrics, headline)
    if kind == "classifier":
        _add_heat(model, pixels, photos, rows)
    write_json(predictions, rows)
    _write_table(predictions.with_suffix(".csv"), rows, model.card)
    write_resampled(resampled, scores, photos)
    write_json(plots / "per_class.json", [row | {"data": headline["data"]} for row in scores.per_class])
    write_json(plots / f"{TABLES[kind]}.json", table)
    name = HEADLINE[kind]
    print(
        f"{name} {headline[name]} (95% interval {headline[f'{name}_low']} to {headline[f'{name}_high']}) on "
        f"{len(photos)} test photos. Data: {headline['data']}{', with derived boxes' if 'boxes' in headline else ''}."
    )
