"""Class folders, tables, given splits and class names."""

import pytest
from photo_builders import FORMATS, TRUTH, Seen, data_set, in_images, voc

BOX = ("rust", 10, 20, 50, 60)


def photos(*names):
    return {name: seed for seed, name in enumerate(names)}


@pytest.mark.parametrize("validation", ["val", "Valid", "VALIDATION"])
def test_class_folders_under_a_given_split(tmp_path, validation):
    names = ["Train/rust/1.jpg", f"{validation}/scab/1.jpg", "test/rust/1.jpg"]
    seen = Seen(tmp_path, photos(*names))
    assert [(seen.labels[name], seen.splits[name]) for name in names] == [
        ("rust", "train"),
        ("scab", "validation"),
        ("rust", "test"),
    ]


def test_unlabelled_test_folder_is_no_given_split(tmp_path):
    seen = Seen(tmp_path, photos("train/rust/1.jpg", "train/scab/1.jpg", "test/1.jpg"))
    assert (set(seen.splits.values()), seen.files("unlabelled")) == ({None}, ["test/1.jpg"])


def test_a_lone_class_folder_is_still_a_class(tmp_path):
    assert set(Seen(tmp_path, photos("rust/1.jpg", "rust/2.jpg")).labels.values()) == {"rust"}


def test_nested_folders(tmp_path):
    files = photos("apple/rust/1.jpg", "pear/rust/1.jpg", "pear/rust/more/2.jpg")
    seen = Seen(tmp_path, files)
    assert list(seen.labels.values()) == ["apple - rust", "pear - rust", "pear - rust"]
    assert "ingest.class_depth=1" in seen.warnings
    assert Seen(tmp_path, class_depth=1).collection.classes == ["apple", "pear"]


def test_folders_beside_boxes_of_other_names_are_not_classes(tmp_path):
    seen = Seen(tmp_path, photos("may/a.jpg", "june/b.jpg") | {"may/a.xml": voc([BOX])})
    assert (seen.collection.classes, seen.files("unlabelled")) == (["rust"], ["june/b.jpg"])


@pytest.mark.parametrize(
    "table",
    [
        "filename,label\na.jpg,rust\nb.jpg,scab\n",
        "\ufeffField trial 2;;\r\n;;\r\nImage ID;Notes;CLASS\r\na;wet, cold;rust\r\n\r\nB.JPG;;scab\r\n",
        "sep=\t\nLabel\tFile name\nrust\tC:\\photos\\a.jpg\nscab\t./b.png\n",
        "a.jpg,rust\nb.jpg,scab",
        "file,label\n,(by eye)\na.jpg,rust\nb.jpg,scab\nc.jpg,#N/A",
    ],
)
def test_label_table(tmp_path, table):
    seen = Seen(tmp_path, photos("a.jpg", "b.jpg", "c.jpg") | {"my.csv": table})
    assert seen.labels == {"a.jpg": "rust", "b.jpg": "scab", "c.jpg": None}


def test_box_table_as_a_spreadsheet_saves_it(tmp_path):
    files = data_set("csv")
    table = files["boxes.csv"].replace(",", ";").replace("5.5", "5,5").replace("0.25", "0,25")
    files["boxes.csv"] = "\ufeffOrchard\r\n" + table.replace("xm", "XM").replace("\n", "\r\n;;;;;;;\r\n")
    assert Seen(tmp_path, files).boxes == in_images(TRUTH)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('file,class,xmin,ymin,xmax,ymax\na.jpg,rust,1,1,"1,024",9', "line 2: xmax is 1,024"),
        ("file,class,x,y,width,height\na.jpg,rust,1,1,9,9", "no column for xmin, ymin, xmax, ymax"),
        ("file,label\na.jpg,Pepper, bell", "line 2: more cells than headings"),
        ('file,label\na.jpg,"rust\nb.jpg,scab', "line 2: not valid CSV"),
        ("file,label\na.jpg,brûlure".encode("cp1252"), "not UTF-8"),
        ("file,plant\na.jpg,1", "no header"),
    ],
)
def test_ambiguous_table_stops_with_its_cause(tmp_path, table, cause):
    seen = Seen(tmp_path, {"a.jpg": 0, "labels.csv": table})
    assert cause in seen.said("broken_annotation")
    assert "1 of 1 annotation files cannot be used" in seen.stops


def test_other_tables_label_nothing(tmp_path):
    tables = {"classes.csv": "id,label\n1,scab", "sample_submission.csv": "id,label\n1,x", "rain.csv": "a,b"}
    seen = Seen(tmp_path, photos("rust/1.jpg", "scab/2.jpg") | tables)
    assert seen.labels == {"rust/1.jpg": "rust", "scab/2.jpg": "scab"}
    assert seen.files("ignored_file") == sorted(tables)


def test_two_labels_for_one_photo_give_it_none(tmp_path):
    seen = Seen(tmp_path, {"a.jpg": 0, "labels.csv": "file,label\na.jpg,rust\na.jpg,scab"})
    assert (seen.labels, seen.files("label_conflict")) == ({"a.jpg": None}, ["a.jpg"])


def test_groups_table_ties_photos_and_their_copies(tmp_path):
    files = {"rust/1.jpg": 0, "rust/2.jpg": 1, "rust/3.jpg": 1, "scab/1.jpg": 2}
    seen = Seen(tmp_path, files | {"groups.csv": "Filename;Group\nrust\\1.jpg;tree 4\n2.jpg;Tree \uff14"})
    assert [photo.group == "tree 4" for photo in seen.photos.values()] == [True, True, True, False]


@pytest.mark.parametrize(
    ("table", "reason"), [("file,group\nx.jpg,1", "names none of the photos"), ("1,2", "cannot be read")]
)
def test_groups_table_is_never_passed_over(tmp_path, table, reason):
    files = data_set("voc", {f"{number}.jpg": [BOX] for number in range(30)})
    assert f"groups.csv {reason}" in Seen(tmp_path, files | {"groups.csv": table}).stops


def test_stray_photos_beside_the_class_folders_have_no_class(tmp_path):
    seen = Seen(tmp_path, photos("set/cover.jpg", "set/rust/1.jpg", "set/scab/1.jpg", "unlabelled/1.jpg"))
    assert list(seen.labels.values()) == [None, "rust", "scab", None]


def test_tables_that_repeat_the_xml_of_photos_with_the_same_name(tmp_path):
    files, other = photos("TRAIN/0.jpg", "TEST/0.jpg"), ("scab", 1, 2, 30, 40)
    for split, box in (("train", BOX), ("test", other)):
        files[f"{split.upper()}/0.xml"] = voc([box], filename="0.jpg")
        files[f"{split}_labels.csv"] = FORMATS["csv"]({"0.jpg": [box]})["boxes.csv"]
    seen = Seen(tmp_path, files)
    assert seen.boxes == {"TRAIN/0.jpg": [BOX], "TEST/0.jpg": [other]}
    assert not seen.survey.problems


def test_a_name_that_fits_two_photos_is_not_guessed(tmp_path):
    seen = Seen(tmp_path, photos("may/1.jpg", "june/1.jpg") | {"t.csv": "file,label\n1.jpg,rust"})
    assert "1.jpg could be june/1.jpg or may/1.jpg" in seen.said("ambiguous_photo")
    assert "cannot be used" in seen.stops


@pytest.mark.parametrize(
    "files",
    [
        {"ImageSets/Main/trainval.txt": "a\nb\n", "ImageSets/Main/val.txt": "b\n"},
        {"train.txt": "data/obj/a.jpg", "valid.txt": "/content/obj/b.jpg"},
        {"split.csv": "file,split\na.jpg,Train\nb.jpg,val"},
        {"train_labels.csv": "file,label\na.jpg,rust", "val_labels.csv": "file,label\nb.jpg,rust"},
    ],
)
def test_split_given_by_lists(tmp_path, files):
    seen = Seen(tmp_path, data_set("voc", {"a.jpg": [BOX], "b.jpg": [BOX]}) | files)
    assert list(seen.splits.values()) == ["train", "validation"]


def test_class_spellings(tmp_path):
    labels = ["Scab", "Scab", "scab", "scab ", "Soyabean", "Soybean", "stage 1", "stage 2"]
    seen = Seen(tmp_path, {"a.jpg": 0, "a.xml": voc([(name, i, 0, 50, 50) for i, name in enumerate(labels)])})
    assert seen.collection.classes == ["Scab", "Soyabean", "Soybean", "stage 1", "stage 2"]
    assert [box[0] for box in seen.boxes["a.jpg"][:4]] == ["Scab"] * 4
    assert "'Soyabean' and 'Soybean'" in seen.said("similar_classes")
    assert "stage" not in seen.said("similar_classes")
