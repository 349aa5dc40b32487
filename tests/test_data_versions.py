"""Labels that grow: additions, proposals, and going back."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from pipelines import commit, drawn_photos, repro, results, run
from workspaces import CHECKOUT, EVERYTHING, TINY, build, read

from phytoscope.cli import main
from phytoscope.ingest.settings import IngestSettings
from phytoscope.ingest.survey import survey
from phytoscope.listing import list_files
from phytoscope.sources.demo import draw_photo
from phytoscope.splitting import SplitSettings, assign
from phytoscope.store import Photo, Provenance, read_collection
from phytoscope.workspace import init, tool_environment

HEADER = "filename,class,xmin,ymin,xmax,ymax\n"


def surveyed(folder, files):
    """A number stands for a photo."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int):
            draw_photo("rust", content)[0].save(folder / name)
        else:
            (folder / name).write_text(content)
    found = survey(list_files(folder), Provenance(), IngestSettings(derive_boxes=False), 1)
    return {
        photo.file: (photo.label, photo.boxes and [(box.label, box.xyxy[0]) for box in photo.boxes], photo.unreviewed)
        for photo in found.collection.photos
    }


def test_later_labels_win_and_a_namesake_is_kept_beside_the_first(tmp_path):
    first = {
        "w/rust/a.jpg": 1,
        "w/rust/b.jpg": 2,
        "w/scab/c.jpg": 3,
        "w/boxes.csv": HEADER + "a.jpg,rust,1,1,9,9\nb.jpg,rust,2,1,9,9\nc.jpg,scab,3,1,9,9",
    }
    later = {
        "_added/0001/scab/renamed.jpg": 1,
        "_added/0001/rust/b.jpg": 4,
        "_added/0002/fixes.csv": HEADER + "c.jpg,rust,5,1,9,9",
        "_added/0003/mildew/d.jpg": 5,
    }
    assert surveyed(tmp_path, first | later) == {
        "rust/a.jpg": ("scab", [("scab", 1)], False),
        "rust/b.jpg": ("rust", [("rust", 2)], False),
        "scab/c.jpg": (None, [("rust", 5)], False),
        "_added/0001/rust/b.jpg": ("rust", None, False),
        "_added/0003/d.jpg": ("mildew", None, False),
    }


def test_a_proposal_stays_one_until_it_is_reviewed_and_replaces_no_label(tmp_path):
    files = {"a.jpg": 1, "b.jpg": 2, "boxes.csv": HEADER + "a.jpg,rust,1,1,9,9"}
    files |= {"_added/0001/1_proposed_a.jpg": 1, "_added/0001/2_proposed_b.jpg": 2}
    files["_added/0001/p.csv"] = HEADER + "1_proposed_a.jpg,scab,2,1,9,9\n2_proposed_b.jpg,scab,3,1,9,9"
    assert surveyed(tmp_path, files) == {"a.jpg": (None, [("rust", 1)], False), "b.jpg": (None, [("scab", 3)], True)}
    checked = surveyed(tmp_path, {"_added/0002-reviewed/p.csv": HEADER + "2_proposed_b.jpg,scab,3,1,9,9"})
    assert checked["b.jpg"] == (None, [("scab", 3)], False)


@pytest.mark.parametrize("folds", [0, 3])
@pytest.mark.parametrize("seed", range(3))
def test_proposals_are_never_truth_and_show_no_held_out_group(seed, folds):
    photos = [
        Photo(
            f"{n}", f"{n}", 9, 9, f"g{n % 45}", "ab"[n % 45 % 2], split="test" if n > 55 else None, unreviewed=n >= 30
        )
        for n in range(60)
    ]
    settings = SplitSettings(seed=seed, validation=0.2, test=0.2, keep_given=True, folds=folds)
    kept, _ = assign(photos, settings)
    proposed = [photo for photo in kept if photo.unreviewed]
    assert len(proposed) >= 15 and {(photo.split, photo.fold) for photo in proposed} == {("train", None)}
    scored = {photo.group for photo in kept if photo.split != "train" or photo.fold is not None}
    assert scored.isdisjoint(photo.group for photo in proposed)
    assert [photo for photo in kept if not photo.unreviewed] == assign(photos[:30], settings)[0]


@pytest.mark.slow
def test_folds_validate_on_reviewed_photos_only(tmp_path):
    for number, path in enumerate(sorted(drawn_photos(tmp_path / "data", 40).glob("*/*_000[01].jpg"))):
        path.rename(path.with_name(f"{number}_proposed_{path.name}"))
    (tmp_path / "data.dvc").write_text("outs: [{}]")
    build(
        tmp_path, EVERYTHING, {"use.dataset": "photos", "use.detector": "none", "split.folds": 2, "split.validation": 0}
    )
    assert (
        read(tmp_path / "metrics/validation/classifier.json")["validation_photos"]
        == read(tmp_path / "metrics/split.json")["train"] - 8
    )
    assert "8 training photos are model-labelled" in (tmp_path / "report/index.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("to", ["coco", "yolo", "voc"])
def test_proposals_hold_the_predicted_boxes_least_certain_first(trained, exported, tmp_path, capsys, to):
    main(
        ["predict", str(exported), str(trained / "photos/rust"), "--json", "--annotations", to, "--out", str(tmp_path)]
    )
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    lines.sort(key=lambda line: (not line["unfamiliar"], line["certainty"]))
    photos = survey(list_files(tmp_path), Provenance(), IngestSettings(), 1).collection.photos
    assert main(["score", str(exported), str(tmp_path)]) == 1 and "proposals" in capsys.readouterr().err
    assert sum(len(line["boxes"]) for line in lines) > 5
    for line, photo in zip(lines, photos, strict=True):
        assert photo.unreviewed and photo.file.endswith(Path(line["file"]).name)
        assert [box.label for box in photo.boxes] == [box["label"] for box in line["boxes"]]
        assert [v for box in photo.boxes for v in box.xyxy] == pytest.approx(
            [v for box in line["boxes"] for v in box["xyxy"]], abs=0.01
        )


@pytest.mark.slow
def test_round_the_labelling_loop_and_back(tmp_path):
    photos, new, workspace = drawn_photos(tmp_path / "photos", 96), tmp_path / "new", tmp_path / "w"
    rows, first = list(csv.DictReader((photos / "boxes.csv").read_text().splitlines())), tmp_path / "first"
    for path in photos.glob("*/*.jpg"):
        (folder := first if int(path.stem[-4:]) % 3 == 0 else new).mkdir(exist_ok=True)
        shutil.copy(path, folder)

    def write_truth(folder, names):
        own = [
            (names[Path(row["filename"]).name], *list(row.values())[3:])
            for row in rows
            if Path(row["filename"]).name in names
        ]
        (folder / "boxes.csv").write_text(HEADER + "\n".join(map(",".join, own)))

    write_truth(first, {path.name: path.name for path in first.iterdir()})
    settings = TINY | {"use.budget": "quick", "use.classifier": "none", "detector.min_steps": 60}
    init(workspace, first, [f"{key}={value}" for key, value in settings.items()])
    run(workspace, "dvc", "repro")
    commit(workspace)
    before = results(workspace)

    run(workspace, "phytoscope", "predict", "models", new, "data", "--annotations", "voc")
    proposals = workspace / "proposals/images"
    assert "64 new photos" in run(workspace, "phytoscope", "add", "proposals")
    run(workspace, "dvc", "repro", "split")
    added = [
        photo for photo in read_collection(workspace / "build/splits/all.parquet").photos if "proposed" in photo.file
    ]
    assert {photo.split for photo in added} == {"train"}

    for path in proposals.glob("*.xml"):
        path.unlink()
    write_truth(proposals, {path.name.split("_proposed_")[1]: path.name for path in proposals.iterdir()})
    printed = run(workspace, "phytoscope", "add", "proposals", "--reviewed")
    assert "64 photos with corrected labels" in printed and "64 proposals now count as reviewed" in printed
    run(workspace, "dvc", "repro")
    changes = json.loads(run(workspace, "dvc", "metrics", "diff", "--json"))
    assert changes["metrics/data.json"]["photos"] == {"old": 32, "new": 96, "diff": 64}
    assert (
        changes["metrics/detector.json"]["test_photos"]["diff"] > 0
        and changes["metrics/detector.json"]["map50"]["diff"]
    )
    commit(workspace)

    run(workspace, "git", "checkout", "-q", "HEAD~")
    run(workspace, "dvc", "checkout")
    assert results(workspace) == before and len(list((workspace / "data").rglob("*.jpg"))) == 32


@pytest.mark.slow
def test_a_failed_or_empty_addition_leaves_the_workspace_as_it_was(workspace, tmp_path):
    draw_photo("rust", 500)[0].save(workspace / "data/rust/not_recorded.jpg")
    expected = sorted((workspace / "data").rglob("*.*"))
    shutil.copytree(workspace / "data/rust", tmp_path / "again/rust")
    assert "nothing that is not in" in run(workspace, "phytoscope", "add", tmp_path / "again")
    (tmp_path / "again/boxes.csv").write_text("what,ever\n1,2")
    assert "boxes.csv" in run(workspace, "phytoscope", "add", tmp_path / "again", fails=True)
    assert sorted((workspace / "data").rglob("*.*")) == expected
    assert yaml.safe_load((workspace / "data.dvc").read_text())["outs"][0]["nfiles"] == len(expected)


@pytest.mark.slow
def test_the_guide_to_data_versions(workspace, tmp_path):
    """Its commands as they stand, then the pull request's."""
    (tmp_path / "june/rust").mkdir(parents=True)
    for number in range(8):
        draw_photo("rust", 900 + number)[0].save(tmp_path / f"june/rust/{number}.jpg")
    guide = (CHECKOUT / "docs/data-versions.md").read_text("utf-8").split("## The labelling loop")[0]
    script = "\n".join(re.findall(r"(?s)```\n(.*?)```", guide)).replace("/shared", str(tmp_path))
    script = script.replace("my-study", "w")
    printed = subprocess.check_output(["sh", "-ec", script], cwd=workspace, env=tool_environment(), text=True)
    assert re.search(r"metrics/data.json +photos +40 +48 +8", printed)
    assert results(tmp_path / "colleague") == results(workspace)
    assert repro(tmp_path / "colleague") == (set(), set())

    run(tmp_path, "git", "clone", "-q", "w", "ci")
    step = yaml.safe_load((workspace / ".github/workflows/scores.yml").read_text())["jobs"]["scores"]["steps"][2]
    environment = tool_environment({"BASE": "HEAD~2", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")})
    subprocess.run(["sh", "-ec", step["run"]], cwd=tmp_path / "ci", env=environment, check=True)
    assert re.search(r"\| metrics/data.json +\| photos +\| 40 +\| 48", (tmp_path / "summary").read_text())
