"""Any tool's predictions, as COCO JSON or CSV, read for scoring on a workspace's test photos."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from phytoscope.canvas import labelled_regions
from phytoscope.errors import UserError, nearest
from phytoscope.evaluation.class_map import class_map
from phytoscope.evaluation.scores import Answers, labelled, score
from phytoscope.ingest.export import unique_stems
from phytoscope.ingest.matching import match_records
from phytoscope.ingest.paths import stem_of
from phytoscope.ingest.readers import parsing, shapes, table
from phytoscope.ingest.readers.parsing import BrokenFileError, number, text
from phytoscope.ingest.records import Format, Problems, Record
from phytoscope.metrics.matching import Found
from phytoscope.modelfile import CARD, never_seen, seen_keys
from phytoscope.outputs import read_json
from phytoscope.store import TEST, Collection, Corners, Photo, numbered, read_collection

SPLITS = Path("build/splits")


@dataclass(frozen=True)
class Claim:
    file: str
    label: str
    score: float  # NaN if none is given
    xyxy: Corners | None
    box: int = 1  # which of a photo's labelled boxes a classifier names


def _from_coco(document: Any, everything: Collection) -> list[Claim]:
    """A bare list of results has the ids that `phytoscope convert --to coco` gives the test photos and classes."""
    boxed = [photo.file for photo in everything.part(TEST) if photo.boxes is not None]
    files, classes = ({str(id_): name for id_, name in enumerate(each, 1)} for each in (boxed, everything.classes))
    if isinstance(document, dict):
        files = {text(image["id"]): text(image["file_name"]) for image in document["images"]}
        classes = {text(category["id"]): text(category["name"]) for category in document["categories"]}
        document = document["annotations"]
    claims = []
    for each in document:
        image, category = text(each["image_id"]), text(each["category_id"])
        file = text(each.get("file_name")) or files.get(image) or (image if isinstance(each["image_id"], str) else "")
        if not file or category not in classes:
            unknown = f"category_id {category}" if file else f"image_id {image}"
            raise BrokenFileError(f"has the unknown {unknown}", "Use the ids of `phytoscope convert . OUT --to coco`.")
        claims.append(Claim(file, classes[category], number(each["score"]), shapes.from_top_left(each["bbox"])))
    return claims


def _from_table(path: Path, content: str) -> list[Claim]:
    claims = []
    for row, box in table.labelled_rows(path.name, content):
        sure = row.get("score") or row.get("confidence") or row.get("conf") or row.get("probability") or ""
        chance = number(sure.removesuffix("%")) / (100 if sure.endswith("%") else 1)
        claims.append(
            Claim(row["file"], row["label"], chance, box.xyxy if box else None, int(number(row.get("box") or 1)))
        )
    return claims


def _files(names: set[str], everything: Collection, source: Path) -> dict[str, str]:
    """Names are the photos' own, or else those that `phytoscope convert` gave them."""
    records, problems = [Record(source.name, Format.CSV, (name,)) for name in sorted(names)], Problems()
    matched, _ = match_records(records, (photo.file for photo in everything.photos), problems)
    if not problems:
        return {record.names[0]: file for file, its in matched.items() for record in its}
    converted = {stem: file for file, stem in unique_stems(everything.photos).items()}
    files = {name: converted.get(stem_of(name.replace("\\", "/"))) or converted.get(name) for name in names}
    if not all(files.values()):
        raise UserError(f"{problems[0].message} Name photos as they are in data/, or as `phytoscope convert` does.")
    return {name: str(file) for name, file in files.items()}


def _found(claims: list[tuple[int, int, Claim]], photos: list[Photo], source: Path) -> Found:
    rows, labels = (np.array([each[column] for each in claims], int) for column in (0, 1))
    boxes = np.array([claim.xyxy for *_, claim in claims], float).reshape(-1, 4)
    scores = np.array([claim.score for *_, claim in claims], float)
    if broken := [claim for *_, claim in claims if not math.isfinite(claim.score + sum(claim.xyxy or ()))]:
        raise UserError(f"{source}: a box on {broken[0].file} lacks a corner or a score. Give each box both.")
    if boxes.max(initial=0) <= table.MOST_RELATIVE:
        boxes *= np.array([(photo.width, photo.height) * 2 for photo in photos])[rows]
    return Found(rows, labels, boxes, scores)


def _answers(claims: list[tuple[int, int, Claim]], photos: list[Photo], source: Path) -> Answers:
    best: dict[tuple[int, int], tuple[int, float]] = {}
    for row, label, claim in claims:
        known, chance = best.setdefault((row, claim.box), (label, claim.score))
        if claim.score > chance:
            best[row, claim.box] = label, claim.score
        elif known != label and math.isnan(claim.score + chance):
            raise UserError(f"{source} gives {claim.file} two classes, and no confidence to choose by. Keep one.")
    wanted = [(row, box + 1) for row, photo in enumerate(photos) for box in range(len(labelled_regions(photo)))]
    if missing := [photos[row].file for row, box in wanted if (row, box) not in best]:
        boxes = " These photos are classified box by box: number them in a column `box`." * (photos[0].label is None)
        raise UserError(
            f"{source} has no answer for {len(missing)} test examples, such as {missing[0]}.{boxes} Add them."
        )
    return Answers(np.array([best[each][0] for each in wanted]), np.array([best[each][1] for each in wanted]))


def score_predictions(source: Path, map_path: Path | None) -> dict[str, Any]:
    everything = read_collection(SPLITS / "all.parquet")
    with parsing.user_file(source) as content:
        is_json = source.suffix.lower() == ".json"
        claims = (
            _from_coco(parsing.parse_json(content), everything)
            if is_json
            else _from_table(source, parsing.parse_text(content))
        )
    kind = "detector" if is_json or any(claim.xyxy for claim in claims) else "classifier"
    manifest, ours = read_collection(SPLITS / f"{kind}.parquet"), Path("models", kind)
    photos = never_seen(manifest.part(TEST), seen_keys(ours) if (ours / CARD).exists() else set())
    if not photos:
        raise UserError(f"{source} holds a {kind}'s predictions, but this workspace has no test photos for one.")

    claims = [claim for claim in claims if claim.xyxy or (kind == "classifier" and claim.label)]
    files = _files({claim.file for claim in claims}, everything, source)
    rows, ids = numbered([photo.file for photo in photos]), numbered(manifest.classes)
    on_test = [claim for claim in claims if files[claim.file] in rows]
    if not on_test:
        raise UserError(f"{source} has no prediction for any test photo, such as {photos[0].file}.")
    names = class_map(map_path, sorted({claim.label for claim in on_test}), manifest.classes)
    if unknown := sorted({claim.label for claim in on_test} - set(names)):
        raise UserError(
            f"{source} has the class {unknown[0]}, which this workspace lacks. Did you mean "
            f"{nearest(unknown[0], manifest.classes)}? Pair the names in a CSV, and give it as --classes."
        )
    numbers = [(rows[files[claim.file]], ids[names[claim.label]], claim) for claim in on_test]
    predicted = (_found if kind == "detector" else _answers)(numbers, photos, source)
    scores = score(predicted, photos, manifest.classes, TEST, read_json(SPLITS / "metadata.json"))
    return labelled(scores.headline, manifest.provenance, boxes=kind == "detector")
