"""Farms, seasons, bursts and class maps."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image
from workspaces import CLASSIFIER, DETECTOR, PREPARE, build, read

from phytoscope.cli import main
from phytoscope.errors import UserError
from phytoscope.ingest.settings import IngestSettings
from phytoscope.ingest.survey import survey
from phytoscope.listing import list_files
from phytoscope.sources.demo import DISEASES, draw_photo
from phytoscope.splitting import SplitSettings, assign
from phytoscope.store import Photo, Provenance, read_collection

FARMS = {"hill": (1, 0.9, 0.7), "marsh": (0.7, 1, 1), "river": (0.8, 0.8, 1), "<b>vale": (1, 1, 0.6)}


def save(path, number, taken=None, camera="A", north=None):
    exif = Image.Exif()
    if taken:
        exif[ExifTags.Base.Model] = camera
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2026:06:{taken}"
    if north:
        exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (north, 30, 0), 3: "E", 4: (18, 15, 0)})
    path.parent.mkdir(parents=True, exist_ok=True)
    draw_photo("rust", number)[0].save(path, exif=exif)


def photos_in(folder, **settings):
    return survey(list_files(folder), Provenance(), IngestSettings(derive_boxes=False, **settings), 1).collection.photos


@pytest.mark.parametrize(
    "table",
    [
        "filename,farm,Plot no\na.jpg,North,1\nb.jpg,North,2\nc.jpg,South,\n",
        "Survey 2026\n\nFile;FARM ;plot no.\r\nrust/a.jpg;North;1\r\n;;\r\nB.JPG;north ;2,0\r\nc.jpg;South;NA\r\n",
        "filename,class,xmin,ymin,xmax,ymax,farm,plot_no,size\na.jpg,rust,1,1,9,9,North,1,3\na.jpg,rust,2,2,9,9,North,1,4\n"
        "b.jpg,rust,1,1,9,9,North,2,\nc.jpg,scab,1,1,9,9,South,,\n",
    ],
)
def test_any_column_of_a_table_is_metadata(tmp_path, table):
    for number, name in enumerate(("rust/a", "rust/b", "scab/c")):
        save(tmp_path / f"{name}.jpg", number)
    (tmp_path / "survey.csv").write_text(table)
    assert [dict(photo.metadata) for photo in photos_in(tmp_path)] == [
        {"farm": "North", "plot_no": "1"},
        {"farm": "North", "plot_no": "2"},
        {"farm": "South"},
    ]


def test_levels_of_folders_are_metadata_even_with_one_farm(tmp_path):
    for number, name in enumerate(("all/hill/2025/rust/a", "all/hill/2026/scab/images/b")):
        save(tmp_path / f"{name}.jpg", number)
    assert [
        (photo.label, *dict(photo.metadata).values()) for photo in photos_in(tmp_path, levels="Farm/season/class")
    ] == [
        ("rust", "hill", "2025"),
        ("scab", "hill", "2026"),
    ]
    save(tmp_path / "all/hill/rust/stray.jpg", 3)
    with pytest.raises(UserError, match=r"stray\.jpg does not lie in folders like"):
        photos_in(tmp_path, levels="farm/season/class")


def test_one_cameras_photos_seconds_apart_are_one_group(tmp_path):
    shots = [
        ("01 23:59:56", "A"),
        ("01 23:59:59", "A"),
        ("02 00:00:03", "A"),
        ("02 00:00:20", "A"),
        ("01 23:59:57", "B"),
        (None, ""),
    ]
    for number, shot in enumerate(shots):
        save(tmp_path / f"rust/{number}.jpg", number, *shot)
    groups = [photo.group for photo in photos_in(tmp_path)]
    assert [groups.index(group) for group in groups] == [0, 0, 0, 3, 4, 5]
    assert len({photo.group for photo in photos_in(tmp_path, burst_seconds=0)}) == 6


def test_a_class_map_renames_merges_and_drops(tmp_path):
    for number, name in enumerate(("Leaf rust", "st. rust", "weed", "7")):
        save(tmp_path / f"data/{name}/{number}.jpg", number)
    names = {"leaf RUST": "rust", "st. rust": "rust", "weed": None, 7: "scab"}
    build(tmp_path, PREPARE[:3], {"use.dataset": "photos", "ingest.class_map": names})
    photos = read_collection(tmp_path / "build/store/annotations.parquet").photos
    assert {photo.file[-5]: photo.label for photo in photos} == {"0": "rust", "1": "rust", "3": "scab"}
    with pytest.raises(UserError, match="Did you mean weed"):
        photos_in(tmp_path / "data", class_map={"weeds": None})


def farm_photos(farms):
    labels = ["rare" if number % farms == 0 and number < 40 else "ab"[number // farms % 2] for number in range(120)]
    return [
        Photo(f"{n}", f"{n}", 9, 9, f"g{n}", label, split="test", metadata=(("farm", f"f{n % farms}"),))
        for n, label in enumerate(labels)
    ]


@pytest.mark.parametrize("farms", [2, 3, 4, 12])
@pytest.mark.parametrize("seed", range(4))
def test_a_holdout_shares_no_farm_or_group_with_training(farms, seed):
    photos = [
        replace(photo, group="copies") if index < farms else photo for index, photo in enumerate(farm_photos(farms))
    ]
    kept, _ = assign(
        photos, SplitSettings(seed=seed, validation=0.2, test=0.1, keep_given=True, folds=0, holdout="Farm")
    )
    train, validation, test = (
        [photo for photo in kept if photo.split == split] for split in ("train", "validation", "test")
    )
    for key in (lambda photo: photo.metadata, lambda photo: photo.group):
        assert set(map(key, test)).isdisjoint(map(key, train + validation))
    assert test and validation and "rare" in {photo.label for photo in train}
    assert {photo.metadata for photo in train}.isdisjoint(photo.metadata for photo in validation) == (farms == 12)


def test_a_holdout_can_be_named_and_needs_every_photos_farm():
    settings = SplitSettings(
        seed=0, validation=0.2, test=0.1, keep_given=True, folds=0, holdout="farm", held_out=["F2"]
    )
    photos = farm_photos(3)
    assert {photo.metadata for photo in assign(photos, settings)[0] if photo.split == "test"} == {(("farm", "f2"),)}
    with pytest.raises(UserError, match="1 photos have no farm, such as 0"):
        assign([replace(photos[0], metadata=()), *photos[1:]], settings)
    with pytest.raises(UserError, match="Did you mean farm"):
        assign(photos, settings.model_copy(update={"holdout": "fram"}))


@pytest.mark.slow
def test_the_report_shows_each_of_four_farms(tmp_path):
    rows = ["filename,class,xmin,ymin,xmax,ymax"]
    for place, (farm, tint) in enumerate(FARMS.items()):
        for number in range(24):
            disease = list(DISEASES)[place if number >= 16 else number % 4]
            image, boxes = draw_photo(disease, 100 * place + number)
            pixels = np.array(image)
            soil = pixels[..., 0] > pixels[..., 1]
            pixels[soil] = pixels[soil] * tint
            name = f"{farm}/{disease}/{number}.jpg"
            (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / "data" / name)
            rows += [",".join(map(str, [name, disease, *box])) for box in boxes]
    (tmp_path / "data/boxes.csv").write_text("\n".join(rows))
    (tmp_path / "data.dvc").write_text("outs: [{}]")
    settings = {
        "use.dataset": "photos",
        "ingest.levels": "farm/class",
        "split.holdout": "farm",
        "classifier.min_steps": 40,
    }
    build(tmp_path, [*PREPARE, *DETECTOR, *CLASSIFIER, "report"], settings)

    photos = read_collection(tmp_path / "build/splits/all.parquet")
    farms = {
        split: {photo.file.split("/")[0] for photo in photos.part(split)} for split in ("train", "validation", "test")
    }
    (held_out,) = farms["test"]
    assert farms["train"] | farms["validation"] == set(FARMS) - {held_out}
    right = [row["label"] == row["actual"] for row in read(tmp_path / "build/predictions/classifier.json")]
    own = read(tmp_path / "metrics/classifier.json")["by"]["farm"][held_out]
    assert (own["accuracy"], own["test_photos"]) == (pytest.approx(np.mean(right), abs=1e-6), 24)
    validation = read(tmp_path / "metrics/validation/classifier.json")
    parts = validation["by"]["farm"].values()
    assert sum(each["accuracy"] * each["validation_photos"] for each in parts) == pytest.approx(
        validation["accuracy"] * validation["validation_photos"], abs=1e-4
    )
    page = (tmp_path / "report/index.html").read_text("utf-8")
    assert len(re.findall(r"<td>(hill|marsh|river|&lt;b&gt;vale)<td>\d+ (test|validation)<td>[\d.]+%", page)) == 8
    assert "which training never saw" in page and "are untested" not in page and "<b>vale" not in page


@pytest.mark.slow
def test_a_summary_counts_what_the_photos_own_answers_say(exported, tmp_path, capsys):
    for number in range(6):
        save(tmp_path / f"{'AB'[number % 2]}/{number}.jpg", number, f"0{number + 1} 10:00:00", north=33 + number % 2)
    (tmp_path / "plots.csv").write_text(
        "Photo;Plot\n" + "\n".join(f"{number}.jpg;{'AB'[number % 2]}" for number in range(6))
    )

    def lines(*options):
        assert main(["predict", str(exported), str(tmp_path), "--json", *options]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    known = [line for line in lines()[:3] if not line["unfamiliar"]]
    first, second = lines("--summary-by", "plot", "--exif")
    assert (first["plot"], first["photos"], first["not_recognised"]) == ("A", 3, 3 - len(known))
    assert first["rust incidence"] == pytest.approx(np.mean([line["label"] == "rust" for line in known]), abs=1e-4)
    assert first["rust boxes"] == sum(box["label"] == "rust" for line in known for box in line["boxes"])
    assert [second[key] for key in ("first", "last", "latitude", "longitude")] == [
        "2026-06-02T10:00:00",
        "2026-06-06T10:00:00",
        -34.5,
        18.25,
    ]
    (tmp_path / "plots.csv").unlink()
    assert lines("--summary-by", "plot", "--levels", "plot") == [
        dict(list(row.items())[:-4]) for row in (first, second)
    ]
