import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from workspaces import CLASSIFIER, DETECTOR, build, read, without_trunk

from phytoscope.cli import main
from phytoscope.errors import UserError
from phytoscope.evaluation.class_map import class_map
from phytoscope.inference.export import export
from phytoscope.inference.model import load_model
from phytoscope.inference.predictor import Predictor
from phytoscope.sources.demo import draw_photo


def run(capsys, *arguments):
    capsys.readouterr()
    status = main(list(map(str, arguments)))
    return status, *capsys.readouterr()


def predict(capsys, *arguments):
    return [json.loads(line) for line in run(capsys, "predict", *arguments, "--json")[1].splitlines()]


def held_out(trained):
    return [trained / "photos" / row["file"] for row in read(trained / "build/predictions/classifier.json")]


def test_small_models_learn_the_demo_and_say_that_it_is_drawn(trained):
    detector, classifier = read(trained / "metrics/detector.json"), read(trained / "metrics/classifier.json")
    assert detector["map50_voc11"] > 0.4
    assert classifier["accuracy"] > 0.6
    assert detector["data"] == classifier["data"] == "demo (drawn)"


def test_predict_reproduces_evaluate(trained, capsys):
    results = predict(capsys, trained / "models", *(photos := held_out(trained)))
    right = [result["label"] == photo.parent.name for result, photo in zip(results, photos, strict=True)]
    assert round(np.mean(right), 6) == read(trained / "metrics/classifier.json")["accuracy"]
    threshold = read(trained / "models/detector/model.json")["threshold"]
    for result, row in zip(results, read(trained / "build/predictions/detector.json"), strict=True):
        expected = [box["xyxy"] for box in row["boxes"] if box["score"] >= threshold]
        np.testing.assert_allclose([box["xyxy"] for box in result["boxes"]], expected, atol=0.02)


def test_paths_images_arrays_and_turned_files_agree(trained, tmp_path):
    predictor = Predictor(trained / "models")
    path = next(photo for photo in held_out(trained) if len(predictor(photo).boxes) == 1)
    image, first = Image.open(path), predictor(str(path))
    for same in (image, np.asarray(image)):
        assert predictor(same).label == first.label
        assert predictor(same).boxes[0].xyxy == pytest.approx(first.boxes[0].xyxy, abs=3)
    (exif := Image.Exif())[0x0112] = 6
    image.resize((2880, 1920)).rotate(90, expand=True).save(tmp_path / "phone.jpg", exif=exif, quality=95)
    large = predictor(tmp_path / "phone.jpg")
    assert (large.width, large.height) == (2880, 1920)
    assert np.divide(large.boxes[0].xyxy, (15, 10) * 2) == pytest.approx(first.boxes[0].xyxy, abs=3)
    with pytest.raises(UserError, match="uint8"):
        predictor(np.zeros((9, 9, 3)))


def test_a_bad_file_is_reported_and_the_rest_go_on(trained, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("=1+1.jpg", "a/leaf[1].jpg", "b/leaf[1].jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(held_out(trained)[0], name)
    (tmp_path / "a/cut.jpg").write_bytes(held_out(trained)[0].read_bytes()[:2000])
    (tmp_path / "a/._litter.jpg").write_bytes(b"")
    arguments = ["=*.jpg", "a", "b/leaf[1].jpg", "gone.jpg", "--csv", "out.csv", "--draw", "drawn"]
    status, out, err = run(capsys, "predict", trained / "models", *arguments)
    assert (status, len(out.splitlines())) == (1, 4)
    assert "cut.jpg" in err and "gone.jpg" in err and "2 of 5" in err
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert rows[0]["file"] == "'=1+1.jpg"
    assert [bool(row["error"]) for row in rows] == [False, True, False, False, True]
    assert len(list((tmp_path / "drawn").iterdir())) == 3
    assert "would be overwritten" in run(capsys, "predict", trained / "models", "--csv", "=1+1.jpg", "a")[2]


def test_an_unfamiliar_photo_keeps_its_label_only_in_json(trained, tmp_path, capsys):
    models = shutil.copytree(trained / "models/classifier", tmp_path / "strict")
    strangeness = load_model(models).run([np.asarray(draw_photo("rust", 900)[0].resize((64, 64)))])["strangeness"]
    (models / "model.json").write_text(
        json.dumps(read(models / "model.json") | {"unfamiliar_above": float(strangeness[0]) / 2})
    )
    draw_photo("rust", 900)[0].save(tmp_path / "leaf.png")
    (result,) = predict(capsys, models, tmp_path / "leaf.png")
    assert result["unfamiliar"] and result["label"]
    shown = run(capsys, "predict", models, tmp_path / "leaf.png")[1]
    assert "not recognised" in shown and "%" not in shown


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (
            "weights.safetensors",
            lambda data: data[:-1] + bytes([data[-1] ^ 1]),
            "weights.safetensors is missing or damaged",
        ),
        ("model.json", lambda data: data[:50], "model.json is damaged"),
        ("model.json", lambda data: data.replace(b'"format_version": 1', b'"format_version": 2'), "Upgrade phytoscope"),
        ("model.json", lambda data: data.replace(b'"dense"', b'"sizing"'), "do not fit"),
        ("model.json", lambda data: data.replace(b'"rust"', b'"rust", "smut"'), "do not fit"),
        ("model.json", lambda data: data.replace(b'"test_resnet"', b'"local-dir:nowhere"'), "not one of timm's own"),
    ],
)
def test_a_damaged_or_newer_model_gets_a_clear_message(trained, tmp_path, name, damage, message):
    folder = shutil.copytree(trained / "models/detector", tmp_path / "model")
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        Predictor(folder)


def test_score_leaves_out_seen_photos_and_gives_evaluates_figures(trained, capsys):
    scores = json.loads(run(capsys, "score", trained / "models", trained / "photos", "--json")[1])
    expected = read(trained / "metrics/detector.json") | read(trained / "metrics/classifier.json")
    for key in ("accuracy", "accuracy_low", "macro_f1", "test_photos", "map50_voc11", "map50_95"):
        assert scores[key] == pytest.approx(expected[key], abs=1e-5)
    assert scores["seen_photos_left_out"] == 96


def test_score_maps_another_collections_classes(trained, tmp_path, capsys):
    expected = []
    for name, disease in (("Rost", "rust"), ("Gesund", "healthy"), ("Krebs", "blight")):
        (tmp_path / "theirs" / name).mkdir(parents=True)
        for number in range(500, 505):
            draw_photo(disease, number)[0].save(path := tmp_path / "theirs" / name / f"{number}.jpg")
            expected += [Predictor(trained / "models/classifier")(path).label == disease] * (name != "Krebs")
    (tmp_path / "map.csv").write_text("theirs,ours\nRost,rust\nGesund,healthy\n")
    arguments = ["score", trained / "models/classifier", tmp_path / "theirs", "--json"]
    assert "--classes" in run(capsys, *arguments)[2]
    scores = json.loads(run(capsys, *arguments, "--classes", tmp_path / "map.csv")[1])
    assert (scores["accuracy"], scores["test_photos"], scores["unknown_classes_left_out"]) == (
        np.mean(expected),
        10,
        ["Krebs"],
    )


@pytest.mark.parametrize(
    "content",
    [
        'Rost,"rust, common"\nGesund,healthy',
        "\ufeffMy map\r\n\r\nA;B\r\nROST ; Rust, common\r\n;\r\ngesund;healthy;\r\n",
        "rust, common\tRost\nhealthy\tGesund",
    ],
)
def test_a_class_map_as_people_save_it(tmp_path, content):
    (tmp_path / "map.csv").write_bytes(content.encode())
    assert class_map(tmp_path / "map.csv", ["Rost", "Gesund"], ["rust, common", "healthy"]) == {
        "Rost": "rust, common",
        "Gesund": "healthy",
    }


def test_illustrate_draws_segmentations_and_feature_maps(trained, tmp_path, capsys):
    assert run(capsys, "illustrate", trained / "models", held_out(trained)[0], tmp_path / "out")[0] == 0
    assert [len(Image.open(tmp_path / f"out/{name}.png").getcolors()) for name in ("otsu", "three_means")] == [2, 3]
    assert len(list((tmp_path / "out").glob("feature_maps_*.png"))) == 5


def varied_photos():
    """No leaf, one or two, and many; square and not."""
    crowded = Image.new("RGB", (576, 384))
    for index in range(6):
        crowded.paste(draw_photo("mildew", 700 + index)[0], (index % 3 * 192, index // 3 * 192))
    return [Image.effect_noise((90, 200), 3).convert("RGB"), draw_photo("rust", 700)[0], crowded]


@pytest.mark.slow
def test_exported_models_agree_with_pytorch_and_need_no_torch(trained, exported, capsys):
    ours, theirs = Predictor(trained / "models"), Predictor(exported)
    for photo in [*varied_photos(), *held_out(trained)]:
        first, second = ours(photo, heat=True), theirs(photo, heat=True)
        assert (first.label, first.unfamiliar) == (second.label, second.unfamiliar)
        assert first.confidence == pytest.approx(second.confidence, abs=1e-3)
        np.testing.assert_allclose(
            *([(*box.xyxy, box.score) for box in each.boxes] for each in (first, second)), atol=0.02
        )
        np.testing.assert_allclose(first.heat, second.heat, atol=0.02)
    saved, onnx = (
        json.loads(run(capsys, "score", each, trained / "photos", "--json")[1])
        for each in (trained / "models", exported)
    )
    assert all(onnx[key] == pytest.approx(saved[key], abs=0.002) for key in ("accuracy", "map50_voc11", "map50_95"))

    script = "import sys, phytoscope.cli, phytoscope.web.app; sys.exit(phytoscope.cli.main() or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, "predict", exported, held_out(trained)[0]]).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "overrides"),
    [
        *(("detector", {"use.detector": name, "detector.epochs": 4}) for name in ("ssd", "faster_rcnn", "rfcn")),
        ("detector", {"detector.trunk": "vit_tiny_patch16_224", "detector.fine_level": True, "detector.epochs": 3}),
        *(("classifier", without_trunk(name)) for name in ("dcnn32_hard_attention", "minivggnet")),
    ],
)
def test_every_kind_of_network_exports(prepared, kind, overrides):
    build(prepared, ["configure", *(DETECTOR if kind == "detector" else CLASSIFIER)[:-1]], overrides)
    export(prepared / "models", prepared / "out")
    ours, theirs = load_model(prepared / "models" / kind), load_model(prepared / "out" / kind)
    images = [np.asarray(photo.resize(ours.card.canvas)) for photo in varied_photos()]
    first, second = ours.run(images), theirs.run(images)
    for name in first.keys() - {"boxes", "labels"}:
        np.testing.assert_allclose(first[name], second[name], atol=2e-3)
    if kind == "detector":  # boxes of equal score may come in either order
        near = np.abs(second["boxes"] - first["boxes"][:, :1]).max(2) < 2e-3
        assert (near & (second["labels"] == first["labels"][:, :1])).any(1).all()
