"""Other tools' predictions, a researcher's own model, and comparing them."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from pipelines import CLASSIFIER, edit, repro, run
from workspaces import CHECKOUT, DETECTOR, build, read

from phytoscope.cli import main
from phytoscope.comparison.paired import paired_rows
from phytoscope.errors import UserError
from phytoscope.evaluation.prediction_files import score_predictions
from phytoscope.inference.predictor import Predictor
from phytoscope.tables import latex


def evaluated(folder, kind):
    return {key: value for key, value in read(folder / f"metrics/{kind}.json").items() if key != "unfamiliar_share"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["detector", "classifier"])
def test_our_own_predictions_read_back_give_evaluates_figures(trained, tmp_path, monkeypatch, kind):
    monkeypatch.chdir(trained)
    ours = Path(f"build/predictions/{kind}.csv")
    assert score_predictions(ours, None) == evaluated(trained, kind)
    header, *rows = csv.reader(ours.read_text("utf-8-sig").splitlines())
    respelt = [
        [Path(file).name, label.upper(), *(cell.replace(".", ",") for cell in rest)] for file, label, *rest in rows
    ]
    (theirs := tmp_path / "predictions.csv").write_text("Run 3\n\n" + "\r\n".join(map(";".join, [header, *respelt])))
    assert score_predictions(theirs, None) == evaluated(trained, kind)


@pytest.mark.slow
def test_coco_results_with_the_ids_of_convert_score_as_pycocotools_does(trained, tmp_path, monkeypatch):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    monkeypatch.chdir(trained)
    assert main(["convert", ".", str(tmp_path / "coco"), "--to", "coco"]) == 0
    truth = COCO(tmp_path / "coco/annotations/instances_test.json")
    images = {image["file_name"]: id_ for id_, image in truth.imgs.items()}
    classes = {category["name"]: id_ for id_, category in truth.cats.items()}
    found = [
        {
            "image_id": images[Path(row["file"]).name],
            "category_id": classes[box["label"]],
            "score": box["score"],
            "bbox": [x0, y0, x1 - x0, y1 - y0],
        }
        for row in read("build/predictions/detector.json")
        for box in row["boxes"]
        for x0, y0, x1, y1 in [box["xyxy"]]
    ]
    for document in (found, truth.dataset | {"annotations": found}):
        (path := tmp_path / "results.json").write_text(json.dumps(document))
        assert score_predictions(path, None) == evaluated(trained, "detector")
    theirs = COCOeval(truth, truth.loadRes(found), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    assert evaluated(trained, "detector")["map50_95"] == pytest.approx(theirs.stats[0], abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("p.csv", lambda text: text.rsplit("\n", 2)[0], "no answer for 1 test examples"),
        ("p.csv", lambda text: text.replace(",rust,", ",rusty,").replace(",blight,", ",rusty,"), "Did you mean rust"),
        ("p.csv", lambda text: text.replace(".jpg", "x.jpg"), "is not in the folder"),
        ("p.csv", lambda text: "a,b\n1,2", "no header"),
        ("p.json", lambda text: '[{"image_id": 1, "category_id": 1, "bbox": [1, 1, 2, 2]}]', "lacks the field 'score'"),
        ("p.json", lambda text: '[{"image_id": 1, "category_id": 0, "score": 1}]', "unknown category_id 0"),
    ],
)
def test_predictions_that_cannot_be_scored_say_why(trained, tmp_path, monkeypatch, name, change, message):
    monkeypatch.chdir(trained)
    (tmp_path / name).write_text(change(Path("build/predictions/classifier.csv").read_text("utf-8-sig")))
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        score_predictions(tmp_path / name, None)


def write_example(folder, kind):
    manual = (CHECKOUT / "docs/experiments.md").read_text("utf-8")
    for name, code in re.findall(rf"(?s)```\w+\n# (conf/{kind}/\S+)\n(.*?)```", manual):
        (folder / name).write_text(code)


@pytest.mark.slow
def test_the_manuals_own_classifier_runs_and_an_edit_reruns_only_its_branch(workspace, tmp_path, monkeypatch):
    write_example(workspace, "classifier")
    edit(workspace / "params.yaml", "  classifier: null", "  classifier: two_layers")
    edit(workspace / "params.yaml", "  detector: none", "  detector: dense")
    run(workspace, "dvc", "repro")
    assert read(workspace / "models/classifier/model.json")["architecture"]["architecture"] == "two_layers"
    scored = json.loads(
        run(workspace, "phytoscope", "score", "--predictions", "build/predictions/classifier.csv", "--json")
    )
    assert scored == evaluated(workspace, "classifier")
    shutil.copytree(workspace / "models", tmp_path / "earlier")

    edit(workspace / "conf/classifier/two_layers.py", "dense(64)", "dense(32)")
    assert repro(workspace)[0] == CLASSIFIER
    monkeypatch.chdir(workspace)
    assert Predictor("models")("data/rust/rust_0000.jpg").label in ("blight", "healthy", "mildew", "rust")
    with pytest.raises(UserError, match=r"two_layers\.py, which is missing here or has changed"):
        Predictor(tmp_path / "earlier")


@pytest.mark.slow
def test_the_manuals_own_detector_runs(prepared):
    write_example(prepared, "detector")
    build(prepared, ["configure", *DETECTOR], {"use.detector": "calmer"})
    assert [key for key in read(prepared / "plots/detector/curve.json")[0] if key == "activity"]


def test_a_difference_is_clear_only_over_both_seeds_and_groups():
    noise = np.r_[0, np.linspace(-1, 1, 1000)]

    def runs(gains, spread, photos="same"):
        return [{"photos": photos, "scores": 0.5 + 0.1 * noise + gain + spread * noise} for gain in gains]

    steady = (0.04, 0.05, 0.06)
    rows = paired_rows(
        {
            "base": runs((0, 0, 0), 0),
            "clear": runs(steady, 0.02),
            "few photos": runs(steady, 0.2),
            "few seeds": runs((-0.05, 0.05, 0.15), 0.02),
            "other": runs(steady, 0, "other"),
        }
    )
    assert [row["verdict"] for row in rows[1:]] == [
        "better",
        *["no clear difference"] * 2,
        "scored on different photos",
    ]
    expected = {"mean": 0.55, "sd": 0.01, "seeds_low": 0.05 - 4.3027 * 0.01 / 3**0.5, "groups_high": 0.05 + 0.95 * 0.02}
    assert {key: rows[1][key] for key in expected} == pytest.approx(expected, abs=1e-5)


def test_names_stay_text_in_latex():
    assert r"50\% \textbackslash{}input\{a\_b\} \& c & 0.5000 \\" in latex(
        [{"name": r"50% \input{a_b} & c", "score": 0.5}]
    )


@pytest.mark.slow
def test_doctor_notices_an_idle_gpu_and_missing_git(tmp_path, monkeypatch, capsys):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: NVIDIA T4 (UUID: GPU-1)'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("phytoscope.doctor.best_device", lambda: "cpu")
    monkeypatch.setattr("torch.version.cuda", None)
    assert main(["doctor"]) == 1
    problems = re.findall("problem +(.*)", capsys.readouterr().out)
    assert "git is not installed" in problems[0] and "without CUDA, so the NVIDIA T4 stays idle" in problems[2]
