"""Real exports and public photo sets, when PHYTOSCOPE_TEST_DATA names their folder."""

import csv
import json
from collections import Counter, defaultdict

import numpy as np
import pytest
from photo_builders import Seen, encoded, real_data, write
from PIL import Image, ImageOps

from phytoscope.ingest.annotations import read_annotations
from phytoscope.ingest.records import Problems
from phytoscope.ingest.settings import IngestSettings
from phytoscope.ingest.survey import survey
from phytoscope.listing import Reader, list_files
from phytoscope.store import Provenance


def test_readers_find_the_whole_file_counts():
    formats = real_data() / "formats"
    for name, expected in json.loads((formats / "counts.json").read_bytes()).items():
        path = formats / name
        entries = [
            e for e in list_files(path if path.is_dir() else path.parent) if path.is_dir() or e.name == path.name
        ]
        if name.startswith("yolo"):  # the counts are by class id
            entries = [entry for entry in entries if not entry.name.endswith((".names", ".yaml"))]
        with Reader() as reader:
            records = [r for r in read_annotations(entries, reader, Problems()).records if r.boxes is not None]
        assert len({(record.source, record.names) for record in records}) == expected["images_annotated"], name
        assert Counter(box.label for record in records for box in record.boxes) == expected["per_class"], name


def test_padilla_exports_agree_to_a_pixel():
    exports = [Seen(folder) for folder in sorted((real_data() / "formats").glob("*/padilla*"))]
    assert len(exports) == 5
    boxes = [sorted((file[-15:], *box) for file, its in seen.boxes.items() for box in its) for seen in exports]
    for others in boxes:
        assert len(others) == 12
        assert [box[:2] for box in others] == [box[:2] for box in boxes[0]]
        assert np.abs(np.subtract([box[2:] for box in others], [box[2:] for box in boxes[0]])).max() <= 1


@pytest.mark.slow
def test_apple_copies():
    seen = Seen(real_data() / "apple")
    known = json.loads((real_data() / "apple-copies.json").read_bytes())
    assert sum(len({seen.photos[file].group for file in files}) == 1 for files in known) >= 50
    assert "Train/Scab_Apple/35.jpg" in seen.files("label_conflict")
    assert "Train/Blotch_Apple/57.jpg" in seen.said("label_conflict")
    assert "plain background" in seen.collection.no_boxes_reason


def edges(photo):
    with Image.open(real_data() / "plantdoc" / photo.file) as image:
        image.draft("L", (48, 48))
        steps = np.diff(np.asarray(image.convert("L").resize((48, 48)), float)).ravel()
    return steps / np.linalg.norm(steps)


@pytest.mark.slow
def test_plantdoc_test_photos_that_also_train():
    seen = Seen(real_data() / "plantdoc")
    assert (len(seen.photos), sum(map(len, seen.boxes.values()))) == (2567, 8807)
    test, rest = seen.collection.part("test"), [p for p in seen.photos.values() if p.split != "test"]
    twins = np.argwhere(
        np.array([edges(photo) for photo in test]) @ np.array([edges(photo) for photo in rest]).T > 0.95
    )
    assert len({first for first, _ in twins}) == 3  # by comparing all pairs
    for first, second in twins:
        assert test[first].group == rest[second].group
        assert rest[second].file in seen.files("split_leak")


@pytest.mark.slow
def test_plantvillage_groups_and_derived_boxes(tmp_path):
    folder = real_data() / "plantvillage"
    entries = [entry for entry in list_files(folder) if not entry.name.endswith(".csv")]
    originals = {}
    for number, entry in enumerate(entries[::27]):
        left, top, right, bottom = np.random.default_rng(number).integers(0, 21, 4).tolist()
        with Image.open(folder / entry.name) as image:
            copy = image.crop((left, top, 256 - right, 256 - bottom)).resize((200, 200))
        write(tmp_path, {f"{number}.jpg": encoded(ImageOps.mirror(copy), quality=60)})
        originals[f"{number}.jpg"] = entry.name
    found = survey(entries + list_files(tmp_path), Provenance(), IngestSettings(), workers=2)
    groups = {photo.file: photo.group for photo in found.collection.photos}
    recalled = sum(groups[copy] == groups[original] for copy, original in originals.items())
    print(f"edited copies found: {recalled} of {len(originals)}")
    assert recalled >= 0.95 * len(originals)

    photos, classes_in = [photo for photo in found.collection.photos if photo.label], defaultdict(set)
    for photo in photos:
        classes_in[photo.group].add(photo.label)
    mixed = np.mean([len(classes_in[photo.group]) > 1 for photo in photos])

    with (folder / "boxes.csv").open(newline="") as file:
        rows = {row[0]: row[4:] for row in csv.reader(file)}
    truth = np.array([rows[photo.file] for photo in photos], float)
    derived = np.array([photo.boxes[0].xyxy if photo.boxes else (0, 0, 0, 0) for photo in photos])
    shared = (np.minimum(truth, derived)[:, 2:] - np.maximum(truth, derived)[:, :2]).clip(0).prod(axis=1)
    areas = sum((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (truth, derived))
    close = np.mean(shared / (areas - shared) >= 0.75)
    print(f"grouped with another class: {mixed:.2%}; derived boxes within IoU 0.75: {close:.1%}")
    assert mixed < 0.005
    assert close >= 0.94
    assert found.shortcut.far_above_chance
