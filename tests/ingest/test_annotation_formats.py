import json
import math
import random
import re

import pytest
from photo_builders import FORMATS, TRUTH, Seen, data_set, in_images, studio_task, voc, write

from phytoscope.ingest import audit

BOX = ("rust", 10, 20, 50, 60)
YOLO_BOX = "0.3 0.5 0.4 0.5"


def coco(**annotation):
    images, categories = [{"id": 1, "file_name": "a.jpg"}], [{"id": 1, "name": "rust"}]
    annotations = [{"image_id": 1, "category_id": 1, **annotation}]
    return {"all.json": {"images": images, "categories": categories, "annotations": annotations}}


def cvat(shape):
    return {"all.xml": f'<annotations><image name="a.jpg">{shape}</image></annotations>'}


def labelme(**shape):
    return {"a.json": {"shapes": [{"label": "rust", **shape}]}}


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_gives_the_same_boxes_and_negatives(tmp_path, format):
    seen = Seen(tmp_path, data_set(format))
    assert seen.boxes == in_images(TRUTH)
    assert not seen.survey.problems


@pytest.mark.parametrize(
    "files",
    [
        coco(segmentation=[[10, 40, 30, 20], [50, 40, 30, 60]]),
        coco(bbox=[10, 20, 40, 40], attributes={"rotation": 90}),
        cvat('<polygon label="rust" points="10,40;30,20;50,40;30,60"/>'),
        cvat('<ellipse label="rust" cx="30" cy="40" rx="20" ry="20" rotation="30"/>'),
        cvat(
            f'<box label="rust" xtl="{30 - 200**0.5}" xbr="{30 + 200**0.5}" ytl="{40 - 200**0.5}" '
            f'ybr="{40 + 200**0.5}" rotation="45"/>'
        ),
        labelme(shape_type="polygon", points=[[10, 40], [30, 20], [50, 40], [30, 60]]),
        labelme(shape_type="circle", points=[[30, 40], [42, 56]]),
        {"t.csv": "file,class,xmin,ymin,xmax,ymax\na.jpg,rust,0.1,0.25,0.5,0.75"},
        {"a.txt": "0 0.1 0.5 0.3 0.25 0.5 0.5 0.3 0.75", "classes.txt": "rust"},
        {"a.txt": f"0 {YOLO_BOX} 0.9 0.9 2", "d.yaml": "names: [rust]\nkpt_shape: [1, 3]"},
        {"s.json": [studio_task("a.jpg", [{"points": [[10, 50], [30, 25], [50, 75]], "polygonlabels": ["rust"]}])]},
        # Turned about its top left corner, (50, 20) in pixels.
        {
            "s.json": [
                studio_task(
                    "a.jpg", [{"x": 50, "y": 25, "width": 40, "height": 50, "rotation": 90, "labels": ["rust"]}]
                )
            ]
        },
        {
            "a.xml": "<annotation><object><name>rust</name><robndbox><cx>30</cx><cy>40</cy><w>40</w><h>40</h>"
            f"<angle>{math.pi / 2}</angle></robndbox></object></annotation>"
        },
    ],
)
def test_other_shapes_become_their_enclosing_box(tmp_path, files):
    assert Seen(tmp_path, {"a.jpg": 0, **files}).boxes == {"a.jpg": [BOX]}


def test_label_studio_choices_and_skipped_tasks(tmp_path):
    skipped = studio_task("b.jpg", [])
    skipped["annotations"][0]["was_cancelled"] = True
    tasks = [studio_task("my_a.jpg", [{"choices": ["rust"]}]), skipped]
    seen = Seen(tmp_path, {"my a.jpg": 0, "b.jpg": 1, "s.json": tasks})
    assert (seen.labels, seen.files("unlabelled")) == ({"b.jpg": None, "my a.jpg": "rust"}, ["b.jpg"])


def test_same_boxes_in_every_format_at_once_count_once(tmp_path):
    seen = Seen(tmp_path, {name: file for format in FORMATS for name, file in data_set(format).items()})
    assert seen.boxes == in_images(TRUTH)
    assert not seen.survey.problems


def test_formats_that_disagree_are_reported(tmp_path):
    seen = Seen(tmp_path, data_set("voc") | FORMATS["csv"](TRUTH | {"b.jpg": [("scab", 5, 0, 100, 80)]}))
    assert seen.boxes == in_images(TRUTH)
    assert seen.files("annotations_disagree") == ["images/b.jpg"]
    assert "Annotations/b.xml and boxes.csv disagree" in seen.said("annotations_disagree")


def test_stale_names_are_matched_by_place_and_nothing_outside_is_read(tmp_path):
    write(tmp_path, {"outside.jpg": 5})
    files = {
        "train/1.jpg": 0,
        "train/1.xml": voc([BOX], filename="C:\\Users\\ann\\2.jpg"),
        "train/2.jpg": 1,
        "test/3.jpg": 2,
        "train/3.xml": voc([BOX], filename="3.jpg"),
        "train/4.xml": voc([BOX], filename=str(tmp_path / "outside.jpg")),
        "t.csv": "file,label\n../outside.jpg,rust",
    }
    seen = Seen(tmp_path / "in", files)
    assert seen.boxes == {"train/1.jpg": [BOX], "train/2.jpg": None, "test/3.jpg": None}
    assert seen.files("missing_photo") == ["t.csv", "train/3.xml", "train/4.xml"]


def test_labels_of_a_missing_photo_do_not_land_on_a_namesake(tmp_path):
    files = {"may/1.xml": voc([BOX]), "may/2.jpg": 0, "june/1.jpg": 1, "t.csv": "file,label\nmay/1.jpg,rust"}
    assert Seen(tmp_path, files).files("missing_photo") == ["may/1.xml", "t.csv"]


def test_photos_without_annotation_are_unlabelled_however_many(tmp_path):
    seen = Seen(tmp_path, data_set("voc") | {f"images/new{seed}.jpg": seed for seed in range(10, 20)})
    assert [seen.boxes[file] for file in seen.files("unlabelled")] == [None] * 10
    assert not seen.stops


def test_one_broken_xml_among_many_is_listed_and_the_rest_goes_on(tmp_path):
    files = data_set("voc", {f"{number}.jpg": [BOX] for number in range(30)})
    seen = Seen(tmp_path, files | {"Annotations/7.xml": "<annotation><object>"})
    assert (seen.files("broken_annotation"), seen.stops) == (["Annotations/7.xml"], "")
    assert [file for file, boxes in seen.boxes.items() if boxes != [BOX]] == ["images/7.jpg"]


def yolo_set(missing):
    files = data_set("ultralytics", {f"{number}.jpg": [BOX] for number in range(20)})
    return files | {f"images/bare{seed}.jpg": seed for seed in range(50, 50 + missing)}


def test_a_few_missing_yolo_labels_are_negatives_unless_their_whole_folder_lacks_them(tmp_path):
    seen = Seen(tmp_path, yolo_set(2) | {"test/images/x.jpg": 99})
    assert [seen.boxes[file] for file in seen.files("assumed_negative")] == [[], []]
    assert (seen.files("unlabelled"), seen.stops) == (["test/images/x.jpg"], "")


def test_many_missing_yolo_labels_need_a_setting(tmp_path):
    assert "ingest.missing_labels_are_negatives" in Seen(tmp_path, yolo_set(5)).stops
    for setting, boxes in ((True, []), (False, None)):
        seen = Seen(tmp_path, missing_labels_are_negatives=setting)
        assert (seen.boxes["images/bare50.jpg"], seen.stops) == (boxes, "")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"7 {YOLO_BOX}", "labels/0.txt, line 2: class 7, but data.yaml names only 1 classes (0-0)."),
        ("0 30 40 40 40", "labels/0.txt, line 2: YOLO coordinates are fractions"),
        ("0 0.3", "labels/0.txt, line 2: expected a class id"),
    ],
)
def test_bad_yolo_line_refuses_its_file_and_makes_no_negative(tmp_path, line, message):
    seen = Seen(tmp_path, yolo_set(0) | {"labels/0.txt": f"0 {YOLO_BOX}\n{line}"})
    assert message in seen.said("broken_annotation")
    assert seen.boxes["images/0.jpg"] is None


def test_differently_ordered_yolo_names_merge_by_name(tmp_path):
    files = {"may/a.jpg": 0, "may/a.txt": f"0 {YOLO_BOX}", "may/classes.txt": "rust\nno"}
    files |= {"june/a.jpg": 1, "june/a.txt": f"1 {YOLO_BOX}", "june/data.yaml": "names: {0: no, 1: rust}"}
    assert Seen(tmp_path, files).boxes == {"june/a.jpg": [BOX], "may/a.jpg": [BOX]}
    assert "which differ" in Seen(tmp_path, {"june/classes.txt": "rust\nno"}).said("broken_annotation")


def test_crowd_and_difficult_are_marked_ignored(tmp_path):
    files = {"a.jpg": 0, "b.jpg": 1, "b.xml": voc([BOX], extra="<difficult>1</difficult>")}
    seen = Seen(tmp_path, files | coco(bbox=[1, 1, 9, 9], iscrowd=1))
    flags = [(box.ignore, box.crowd) for photo in seen.photos.values() for box in photo.boxes]
    assert flags == [(True, True), (True, False)]


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.xml", '<!DOCTYPE a [<!ENTITY e "rust">]><annotation>&e;</annotation>', "XML entities"),
        ("a.xml", "<a>" * 65 + "</a>" * 65, "limit of 64 levels"),
        ("a.json", "[" * 65 + "]" * 65, "limit of 64 levels"),
        ("a.json", "[" * 200_000 + "]" * 200_000, "limit of 64 levels"),
        ("a.yaml", "[" * 200_000, "limit of 64 levels"),
        ("a.yaml", "#" * 1_000_001, "limit of 1 MB"),
    ],
    ids=["entity", "xml", "json", "very deep json", "yaml", "long yaml"],
)
def test_limits_on_annotation_files(tmp_path, name, content, reason):
    assert reason in Seen(tmp_path, {"a.jpg": 0, name: content}).said("broken_annotation")


ODD_VALUES = [
    "",
    "null",
    "[]",
    "{}",
    "[[1]]",
    "NaN",
    "1e999",
    "1e308",
    "-1",
    "0",
    "true",
    '"x"',
    '"\\ud800"',
    "9" * 400,
]


@pytest.mark.parametrize("format", FORMATS)
def test_mutated_annotations_give_valid_boxes_or_a_message(tmp_path, format):
    write(tmp_path, data_set(format))
    originals = {name: (tmp_path / name).read_text() for name in FORMATS[format](TRUTH)}
    chance = random.Random(0)
    for _ in range(80):
        name = chance.choice([name for name, content in originals.items() if content])
        tokens = list(re.finditer(r'"[^"]*"|\[[^][]*]|[\w.]+|.', originals[name]))
        start, end = chance.choice(
            [token for token in tokens if len(token[0]) > 1 or chance.random() < 0.2] or tokens
        ).span()
        mutant = originals[name][:start] + chance.choice(ODD_VALUES) + originals[name][end:]
        seen = Seen(tmp_path, originals | {name: mutant}, group_near_copies=False)
        assert json.dumps([audit.as_json(seen.survey), seen.boxes], ensure_ascii=False, allow_nan=False).encode()
        for label, x0, y0, x1, y1 in (box for boxes in seen.boxes.values() for box in boxes or ()):
            assert label in seen.collection.classes and 0 <= x0 < x1 <= 100 and 0 <= y0 < y1 <= 80, mutant
