"""The annotate-convert stage, `phytoscope inspect` and `phytoscope convert`."""

import argparse
import csv
import json
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import globox
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from photo_builders import TRUTH, Seen, data_set, encoded, in_images, leaf, scene, voc, write
from PIL import Image

from phytoscope.commands import convert as convert_command
from phytoscope.commands import inspect as inspect_command
from phytoscope.errors import UserError
from phytoscope.ingest.convert import convert
from phytoscope.ingest.settings import IngestSettings
from phytoscope.ingest.workers import in_order
from phytoscope.listing import list_files, read_listing, write_listing
from phytoscope.store import Pixels, Provenance, read_collection, write_collection

TARGETS = ["voc", "coco", "yolo", "csv"]


def run(command, *arguments):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args(map(str, arguments)))


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def stage(folder, out, workers=1):
    write_listing(out.with_suffix(".parquet"), list_files(folder), Provenance())
    convert(out.with_suffix(".parquet"), IngestSettings(), out, out / "data.json", workers)
    return contents(out)


def test_stage_writes_the_store_and_leaves_the_photos_alone(tmp_path):
    before = contents(write(tmp_path / "in", data_set("coco") | {"images/new.jpg": 9}))
    outputs = stage(tmp_path / "in", tmp_path / "out")
    photos = read_collection(tmp_path / "out/annotations.parquet").photos
    assert [None if photo.boxes is None else len(photo.boxes) for photo in photos] == [2, 1, 0, None]
    assert all(Pixels(tmp_path / "out/pixels.arrow")[photo.key] == before[photo.file] for photo in photos)
    counts = {"photos": 4, "classes": 2, "boxes": 3, "negative_photos": 1, "unlabelled_photos": 1}
    assert json.loads(outputs["data.json"]).items() >= counts.items()
    assert json.loads(outputs["audit.json"])["warnings"] == []
    assert contents(tmp_path / "in") == before


def test_pixels_do_not_depend_on_labels(tmp_path):
    first = stage(write(tmp_path / "a", {"rust/1.jpg": 0, "scab/2.jpg": 1}), tmp_path / "out_a")
    files = {"scab/1.jpg": 0, "rust/2.jpg": 1, "rust/2.xml": voc([("rust", 1, 1, 9, 9)])}
    second = stage(write(tmp_path / "b", files), tmp_path / "out_b")
    assert first["pixels.arrow"] == second["pixels.arrow"]
    assert first["annotations.parquet"] != second["annotations.parquet"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux's CPU affinity")
def test_a_job_allowed_one_core_of_many_starts_no_processes():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert set(in_order(os.getpid, [()] * 4, workers=0)) == {os.getpid()}
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize(
    ("module", "name", "read"),
    [
        ("listing", "out.parquet", read_listing),
        ("store", "out/annotations.parquet", read_collection),
        ("store", "out/pixels.arrow", Pixels),
    ],
)
def test_a_file_from_a_newer_release_is_refused_by_name(tmp_path, monkeypatch, module, name, read):
    with monkeypatch.context() as newer:
        newer.setattr(f"phytoscope.{module}.FORMAT_VERSION", 2)
        stage(write(tmp_path / "in", data_set("voc")), tmp_path / "out")
    with pytest.raises(UserError, match=f"{Path(name).name} has format version 2.*Upgrade phytoscope"):
        read(tmp_path / name)


@pytest.mark.slow
def test_outputs_do_not_depend_on_workers(tmp_path):
    files = {
        f"{'ab'[seed % 2]}/{seed}.jpg": leaf(seed % 2000).crop((seed // 2000 * 8, 0, 192, 192)) for seed in range(2100)
    }
    one = stage(write(tmp_path / "in", files), tmp_path / "one", workers=1)
    assert stage(tmp_path / "in", tmp_path / "two", workers=2) == one
    copies = [{int(Path(file).stem) % 2000 for file in files} for files in json.loads(one["audit.json"])["copies"]]
    assert {len(seeds) for seeds in copies} == {1}  # some were found, and no two different leaves joined


def test_stage_fails_on_a_photo_that_changed_after_listing(tmp_path):
    write_listing(tmp_path / "list.parquet", list_files(write(tmp_path / "in", data_set("voc"))), Provenance())
    write(tmp_path / "in", {"images/a.jpg": 7})
    with pytest.raises(UserError, match="has changed since it was listed"):
        convert(tmp_path / "list.parquet", IngestSettings(), tmp_path / "out", tmp_path / "data.json", 1)


def test_stage_stops_when_too_much_is_unusable(tmp_path):
    write(tmp_path / "in", {"rust/a.jpg": 0, "scab/b.jpg": b"<html>"})
    with pytest.raises(UserError, match=r"(?s)1 of 2 photos cannot be used.*scab/b\.jpg is not a JPEG"):
        stage(tmp_path / "in", tmp_path / "out")
    assert not (tmp_path / "out/annotations.parquet").exists()


def test_inspect_json(tmp_path, capsys):
    assert run(inspect_command, write(tmp_path, data_set("cvat") | {"images/d.jpg": b""}), "--json") == 0
    result = json.loads(capsys.readouterr().out)
    boxes = {p["file"]: [(box["label"], *box["xyxy"]) for box in p["boxes"]] for p in result["photos"]}
    assert (boxes, result["classes"]) == (in_images(TRUTH), ["rust", "scab"])
    assert result["photos"][0].items() >= {"width": 100, "height": 80, "label": None}.items()
    assert [(each["file"], each["kind"]) for each in result["problems"]] == [("images/d.jpg", "unreadable_photo")]


def test_inspect_text_counts_by_split_and_prints_no_escape(tmp_path, capsys):
    table = "file,label\ntrain/1.jpg,rust\ntrain/2.jpg,rust\ntest/3.jpg,rust\n\x1b[2J.jpg,rust"
    run(inspect_command, write(tmp_path, {"train/1.jpg": 0, "train/2.jpg": 1, "test/3.jpg": 2, "t.csv": table}))
    output = capsys.readouterr().out
    assert "train test boxes class 2 1 0 rust" in " ".join(output.split())
    assert "its photo \\x1b[2J.jpg is not in the folder" in output


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("ingest.derive_box=true", "Did you mean ingest.derive_boxes"),
        ("ingest.derive_boxes=2", "takes true or false"),
        ("max_unusable=5", "from 0 to 1"),
    ],
)
def test_bad_setting(tmp_path, assignment, message):
    with pytest.raises(UserError, match=message):
        run(inspect_command, write(tmp_path, {"a.jpg": 0}), "--set", assignment)


def span(length):
    """In eighths of a pixel. A table whose boxes all end within the first pixel is read as fractions."""
    return (
        st.lists(st.integers(0, 8 * length), min_size=2, max_size=2, unique=True)
        .map(sorted)
        .filter(lambda ends: ends[1] > 16)
    )


LABELS = st.sampled_from(["rust", "=1+1", "'=x", 'a, b; "c"', "<é&叶>", "no", "007", "- x: y"])
BOXES = st.builds(lambda label, x, y: (label, x[0] / 8, y[0] / 8, x[1] / 8, y[1] / 8), LABELS, span(100), span(80))
SPLIT_SETS = st.tuples(*(st.lists(BOXES, min_size=least, max_size=3, unique=True) for least in (1, 0, 0)))


@pytest.mark.parametrize("to", TARGETS)
@settings(max_examples=12, derandomize=True, database=None, deadline=None)
@given(boxes=SPLIT_SETS)
def test_write_then_read(to, boxes):
    files = {"train/new.jpg": 9}
    for seed, (split, its) in enumerate(zip(("train", "val", "test"), boxes, strict=True)):
        shapes = [{"label": box[0], "points": [box[1:3], box[3:]]} for box in its]
        files |= {f"{split}/=1.jpg": seed, f"{split}/=1.json": {"shapes": shapes}}
    with tempfile.TemporaryDirectory() as folder:
        run(convert_command, write(Path(folder, "in"), files), Path(folder, "out"), "--to", to)
        seen = Seen(Path(folder, "out"))
    assert {(seen.splits[file], its is None): its for file, its in seen.boxes.items()} == {
        ("train", False): boxes[0],
        ("validation", False): boxes[1],
        ("test", False): boxes[2],
        ("train", True): None,
    }


@pytest.mark.parametrize("to", ["voc", "coco", "yolo"])
def test_globox_reads_the_same_boxes(tmp_path, to):
    out = tmp_path / "out"
    run(convert_command, write(tmp_path / "in", data_set("cvat")), out, "--to", to)
    if to == "voc":
        read = globox.AnnotationSet.from_pascal_voc(out / "images")
    elif to == "coco":
        read = globox.AnnotationSet.from_coco(out / "annotations/instances_default.json")
    else:
        read = globox.AnnotationSet.from_yolo_v5(out / "labels", image_folder=out / "images")
        read.map_labels({"0": "rust", "1": "scab"})
    boxes = {each.image_id: [(b.label, *(round(v, 3) for v in b.ltrb)) for b in each.boxes] for each in read}
    assert boxes == TRUTH


def test_export_is_upright_and_safe_in_a_spreadsheet(tmp_path):
    files = {"a.jpg": encoded(scene(0), orientation=6), "a.xml": voc([("=cmd", 10, 20, 50, 60)])}
    run(convert_command, write(tmp_path / "in", files), tmp_path / "out", "--to", "csv")
    rows = list(csv.reader((tmp_path / "out/boxes.csv").read_text().splitlines()))
    assert rows[1:] == [["a.jpg", "80", "100", "'=cmd", "20", "10", "60", "50"]]
    with Image.open(tmp_path / "out/images/a.jpg") as image:
        assert (image.size, dict(image.getexif())) == ((80, 100), {})


def test_export_drops_leaks_and_keeps_derived_boxes_marked(tmp_path):
    files = {"train/rust/1.jpg": leaf(0), "test/rust/2.jpg": leaf(0), "train/scab/3.jpg": leaf(1)}
    run(convert_command, write(tmp_path / "in", files), tmp_path / "out", "--to", "yolo")
    seen = Seen(tmp_path / "out")
    assert seen.labels == {"images/test/2.jpg": "rust", "images/train/3.jpg": "scab"}
    assert seen.collection.provenance.derived_boxes


def test_export_of_a_workspace_has_its_split(tmp_path, monkeypatch):
    collection = Seen(tmp_path / "w/data", data_set("voc")).collection
    monkeypatch.chdir(tmp_path / "w")
    write_listing(Path("build/download/listing.parquet"), list_files(Path("data")), Provenance())
    splits = ["test", "train", "validation"]
    photos = [replace(photo, split=split) for photo, split in zip(collection.photos, splits, strict=True)]
    write_collection(Path("build/splits/all.parquet"), replace(collection, photos=photos))
    os.chdir(tmp_path)
    run(convert_command, "w", "out", "--to", "coco")
    assert Seen(Path("out")).boxes == {
        f"images/{split}/{name}": boxes for split, (name, boxes) in zip(splits, TRUTH.items(), strict=True)
    }


@pytest.mark.parametrize(("out", "reason"), [("in/out", "is inside"), ("other", "is not empty")])
def test_export_never_writes_among_existing_files(tmp_path, out, reason):
    write(tmp_path, {"other/notes.txt": "mine"})
    with pytest.raises(UserError, match=reason):
        run(convert_command, write(tmp_path / "in", data_set("voc")), tmp_path / out, "--to", "voc")
