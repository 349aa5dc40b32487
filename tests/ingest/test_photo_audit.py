"""Copies, shortcuts and derived boxes."""

import numpy as np
import pytest
from photo_builders import GREY, Seen, encoded, leaf, scene
from PIL import Image, ImageEnhance
from scipy.spatial.distance import cdist

from phytoscope.ingest.copies.neighbours import nearest

EDITS = {
    "exact": lambda image: image,
    "recompressed": lambda image: encoded(image, quality=40),
    "resized": lambda image: image.resize((120, 90)),
    "flipped": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "cropped": lambda image: image.crop((10, 10, 182, 182)),
    "cropped on one side": lambda image: image.crop((0, 0, 192, 168)),
    "brightened": lambda image: ImageEnhance.Brightness(image).enhance(1.15),
}


def copy_sets(seen):
    return sorted([photo.file for photo in members] for members in seen.survey.copy_sets)


@pytest.mark.parametrize("draw", [leaf, lambda seed: scene(seed, (192, 192))], ids=["leaf", "scene"])
def test_each_kind_of_copy_joins_its_original_and_nothing_else(tmp_path, draw):
    files = {f"a/{seed}.jpg": draw(seed) for seed in range(40)}
    files |= {f"b/{name}.jpg": edit(draw(seed)) for seed, (name, edit) in enumerate(EDITS.items())}
    seen = Seen(tmp_path, files)
    assert copy_sets(seen) == [[f"a/{seed}.jpg", f"b/{name}.jpg"] for seed, name in enumerate(EDITS)]
    assert len({photo.group for photo in seen.photos.values()}) == 40
    assert copy_sets(Seen(tmp_path, group_near_copies=False)) == [["a/0.jpg", "b/exact.jpg"]]


def test_many_copies_of_one_photo_form_one_group(tmp_path):
    versions = {f"{name}/{q}.jpg": (EDITS[name](leaf(0)), q) for name in ("exact", "cropped") for q in range(70, 85)}
    seen = Seen(tmp_path, {file: encoded(image, quality=q) for file, (image, q) in versions.items()})
    assert len({photo.group for photo in seen.photos.values()}) == 1
    assert "30 photos look like copies" in seen.warnings


@pytest.mark.parametrize(
    "draw",
    [
        lambda seed: leaf(seed, box=(30, 20, 160, 170)),
        lambda seed: leaf(seed, box=(30, 20, 160, 170), spots=3),
        lambda seed: leaf(seed, spots=0),
        lambda seed: leaf(seed, box=(50, 50, 140, 140), backdrop=scene(0, (192, 192))),
    ],
    ids=["same outline", "few spots", "bare outlines", "same patterned backdrop"],
)
def test_different_leaves_on_the_same_background_are_not_copies(tmp_path, draw):
    assert copy_sets(Seen(tmp_path, {f"{seed}.jpg": draw(seed) for seed in range(40)})) == []


def test_conflicts_and_training_copies_of_held_out_photos_are_listed(tmp_path):
    files = {"train/rust/1.jpg": leaf(0), "test/rust/2.jpg": EDITS["flipped"](leaf(0))}
    seen = Seen(tmp_path, files | {"train/rust/3.jpg": leaf(1), "train/scab/4.jpg": EDITS["resized"](leaf(1))})
    assert seen.files("split_leak") == ["train/rust/1.jpg"]
    assert "train/scab/4.jpg: labelled scab, but its copy train/rust/3.jpg is rust" in seen.said("label_conflict")
    assert seen.files("label_conflict") == ["train/scab/4.jpg"]


def test_group_names_survive_added_photos(tmp_path):
    before = Seen(tmp_path, {"a/1.jpg": leaf(0), "a/2.jpg": EDITS["cropped"](leaf(0)), "b/1.jpg": leaf(1)})
    after = Seen(tmp_path, {f"a/0{seed}.jpg": leaf(seed) for seed in range(2, 12)})
    assert [after.photos[file].group for file in before.photos] == [p.group for p in before.photos.values()]


def test_forest_finds_what_comparing_all_pairs_finds():
    random = np.random.default_rng(0)
    originals = random.integers(20, 230, (1500, 60))
    rows = np.vstack([originals, originals + random.integers(-12, 13, originals.shape)]).astype(np.uint8)
    truly_nearest = cdist(rows, rows).argsort(axis=1)[:, 1]
    assert (nearest(rows, 3)[:, 0] == truly_nearest).mean() > 0.99


@pytest.mark.parametrize("gives_class_away", [True, False])
def test_shortcut_probe(tmp_path, gives_class_away):
    shades = np.random.default_rng(0).integers(90, 130, 60) + 60 * gives_class_away * (np.arange(60) % 2)
    files = {f"{'ab'[i % 2]}/{i}.jpg": leaf(i, backdrop=(int(shade),) * 3) for i, shade in enumerate(shades)}
    seen = Seen(tmp_path, files, group_near_copies=False)
    assert seen.survey.shortcut.accuracy == (1 if gives_class_away else pytest.approx(0.5, abs=0.2))
    assert ("gives the class away" in seen.warnings) == gives_class_away


@pytest.mark.parametrize(
    ("backdrop", "colour"),
    [
        (GREY, (60, 140, 50)),
        ((255, 255, 255), (190, 30, 40)),
        ((0, 0, 0), (200, 190, 40)),
        ((40, 60, 170), (60, 140, 50)),
    ],
)
def test_box_is_derived_on_a_plain_background_and_marked(tmp_path, backdrop, colour):
    image = leaf(0, box=(30, 48, 150, 170), backdrop=backdrop, colour=colour)
    seen = Seen(tmp_path, {"rust/a.jpg": image.resize((384, 192)), "scab/b.jpg": leaf(1)})
    [(label, *xyxy)] = seen.boxes["rust/a.jpg"]
    assert (label, np.divide(xyxy, (2, 1, 2, 1))) == ("rust", pytest.approx((30, 48, 150, 170), abs=6))
    assert (seen.collection.provenance.derived_boxes, seen.collection.no_boxes_reason) == (True, None)


def test_no_box_is_derived_amid_clutter_or_when_turned_off(tmp_path):
    for seen, reason in (
        (Seen(tmp_path / "field", {"rust/a.jpg": 0, "scab/b.jpg": 1, "scab/c.jpg": leaf(0)}), "only 33%"),
        (Seen(tmp_path / "lab", {"rust/a.jpg": leaf(0), "scab/b.jpg": leaf(1)}, derive_boxes=False), "is off"),
    ):
        assert set(seen.boxes.values()) == {None}
        assert reason in seen.collection.no_boxes_reason
        assert not seen.collection.provenance.derived_boxes
