"""Real DVC, in a copy of the checkout whose data/ holds drawn photos. Each test leaves the copy as it found it."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from pipelines import CLASSIFIER, DETECTOR, commit, drawn_photos, edit, repro, results, run
from workspaces import CHECKOUT, TINY, read, set_params

from phytoscope.cli import main
from phytoscope.comparison.published import STUDIES
from phytoscope.sources.demo import draw_photo
from phytoscope.workspace import PIPELINE_FILES

pytestmark = pytest.mark.slow

SETTINGS = TINY | {"use.dataset": "photos", "use.synthesis": "dcgan", "use.budget": "quick"}
SYNTHESIS = {"dcgan-synthesize", *CLASSIFIER}
RECORD_IMPORTS = """
import atexit, json, os, sys

@atexit.register
def record():
    if os.path.basename(os.path.dirname(sys.argv[0])) == "stages":
        files = [module.__file__ for name, module in sys.modules.items() if name.startswith("phytoscope.")]
        name = " ".join([os.path.basename(sys.argv[0])[:-3], *sys.argv[1:]])
        with open(os.path.join(os.path.dirname(__file__), name), "w") as file:
            json.dump(files, file)
"""


def copy_checkout(folder):
    shutil.copytree(CHECKOUT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("conf", "stages", "data"):
        shutil.copytree(CHECKOUT / name, folder / name)
    (folder / ".dvc").mkdir()
    for name in (
        *PIPELINE_FILES,
        "dvc.yaml",
        "params.yaml",
        "data.dvc",
        "requirements.txt",
        "pyproject.toml",
        "README.md",
    ):
        shutil.copy(CHECKOUT / name, folder / name)
    run(folder, "git", "init", "-q")
    run(folder, "git", "config", "user.name", "phytoscope")
    run(folder, "git", "config", "user.email", "phytoscope@localhost")
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    base = tmp_path_factory.mktemp("pipeline")
    drawn_photos(base / "photos", 40)
    folder = copy_checkout(base / "checkout")
    shutil.rmtree(folder / "data")
    (folder / "data.dvc").unlink()
    shutil.copytree(base / "photos", folder / "data")
    set_params(folder, SETTINGS)
    run(folder, "dvc", "add", "data")
    (base / "imports").mkdir()
    (base / "imports/sitecustomize.py").write_text(RECORD_IMPORTS)
    run(folder, "dvc", "repro", path=base / "imports")
    commit(folder)
    return folder


@pytest.fixture
def checkout(finished):
    yield finished
    run(finished, "git", "reset", "-q", "--hard")
    run(finished, "dvc", "checkout", "--force")


def test_each_stage_depends_on_the_code_that_it_imports(finished):
    for name, stage in yaml.safe_load((finished / "dvc.lock").read_bytes())["stages"].items():
        declared = [finished / each["path"] for each in stage["deps"]]
        imported = map(Path, read(finished.parent / "imports" / stage["cmd"].split("stages.")[1]))
        missing = [
            file for file in imported if file.name != "__init__.py" and not any(map(file.is_relative_to, declared))
        ]
        assert not missing, name


def test_what_changes_nothing_reruns_nothing(checkout):
    assert "Running stage" not in run(checkout, "dvc", "repro")
    assert json.loads(run(checkout, "dvc", "status", "--json")) == {}
    set_params(checkout, SETTINGS | {"runtime.workers": 3})
    edit(checkout / "conf/config.yaml", "  device: auto", "  verbose: true\n  device: auto")
    edit(checkout / "src/phytoscope/configuration/schema.py", "    workers:", "    verbose: bool\n    workers:")
    (checkout / "data/rust/.DS_Store").write_bytes(b"litter")
    assert re.findall("Running stage '(.+)'", run(checkout, "dvc", "repro")) == ["configure"]


@pytest.mark.parametrize(
    ("key", "value", "conf", "old", "new", "stages"),
    [
        ("detector.averaging", 0.9, "detector/_base.yaml", "averaging: 0.05", "averaging: 0.9", DETECTOR),
        (
            "classifier.label_smoothing",
            0.3,
            "classifier/pretrained.yaml",
            "smoothing: 0.1",
            "smoothing: 0.3",
            CLASSIFIER,
        ),
        ("synthesis.momentum", 0.1, "synthesis/dcgan.yaml", "momentum: 0.5", "momentum: 0.1", SYNTHESIS),
        ("split.seed", 1, "config.yaml", "  seed: 0", "  seed: 1", {"split"} | DETECTOR | SYNTHESIS),
    ],
)
def test_a_setting_reruns_its_branch_and_going_back_trains_nothing(checkout, key, value, conf, old, new, stages):
    before = results(checkout)
    set_params(checkout, SETTINGS | {key: value})
    assert repro(checkout) == (stages, set())
    changed = results(checkout)
    set_params(checkout, SETTINGS)
    assert repro(checkout) == (set(), stages)
    assert results(checkout) == before != changed
    edit(checkout / "conf" / conf, old, new)
    assert repro(checkout) == (set(), stages)
    assert results(checkout) == changed


@pytest.mark.parametrize(
    ("module", "stages"), [("classification/dcnn.py", CLASSIFIER), ("ingest/readers/voc.py", {"annotate-convert"})]
)
def test_code_reruns_only_the_stages_that_use_it(checkout, module, stages):
    edit(checkout / "src/phytoscope" / module, "\n", "\n# edited\n")
    assert repro(checkout)[0] == stages


def test_one_box_reruns_the_detector_only(checkout):
    header, first, *others = (checkout / "data/boxes.csv").read_text().splitlines()
    (checkout / "data/boxes.csv").write_text("\n".join([header, first.rsplit(",", 4)[0] + ",9,9,99,99", *others]))
    assert repro(checkout)[0] == {"download", "annotate-convert", "split"} | DETECTOR


def test_an_added_photo_is_a_new_data_version(checkout):
    before = (checkout / "data.dvc").read_text()
    draw_photo("rust", 999)[0].save(checkout / "data/rust/new.jpg")
    assert repro(checkout, "annotate-convert")[0] == {"download", "annotate-convert"}
    assert (checkout / "data.dvc").read_text() != before
    assert read(checkout / "metrics/data.json")["photos"] == 41


def test_experiments_sweeps_diffs_and_compare(checkout):
    run(checkout, "dvc", "exp", "run", "--queue", "-S", "++classifier.label_smoothing=0.1,0.3")
    run(checkout, "dvc", "exp", "run", "--run-all")
    run(checkout, "dvc", "exp", "run", "--name", "averaged", "-S", "++detector.averaging=0.9")
    shown = json.loads(run(checkout, "dvc", "exp", "show", "--json"))[1]["experiments"]
    runs = [each["revs"][0]["data"] for each in shown]
    assert sorted(each["params"]["resolved.yaml"]["data"]["classifier"]["label_smoothing"] for each in runs) == [
        0.1,
        0.1,
        0.3,
    ]
    assert all(0 <= each["metrics"]["metrics/classifier.json"]["data"]["accuracy"] <= 1 for each in runs)
    assert re.search(r"detector.averaging +0.05 +0.9", run(checkout, "dvc", "params", "diff"))
    assert "metrics/detector.json" in run(checkout, "dvc", "metrics", "diff", "--all")
    plots = json.loads(run(checkout, "dvc", "plots", "diff", "--json"))
    assert len(plots["data"]) == 7 and not plots.get("errors")

    table = run(checkout, "phytoscope", "compare", "averaged", "HEAD")
    assert re.search(rf"averaged .*{read(checkout / 'metrics/detector.json')['map50_voc11']:.4f}", table)
    assert "averaged" in (checkout / "comparison/detector_per_class.svg").read_text("utf-8")
    assert "Did you mean averaged" in run(checkout, "phytoscope", "compare", "avaraged", fails=True)
    assert "detector.epochs" in run(checkout, "dvc", "exp", "run", "-S", "++detector.epocs=2", fails=True)


def test_did_synthesis_help_is_answered_on_validation_photos(checkout):
    before = results(checkout)
    run(checkout, "phytoscope", "compare", "--vary", "use.synthesis=none,dcgan", "--seeds", "2")
    _, without, with_gan = (
        line.split(",") for line in (checkout / "comparison/classifier_paired.csv").read_text().split("\n")[:3]
    )
    assert float(with_gan[3]) == pytest.approx(float(with_gan[1]) - float(without[1]))
    assert float(with_gan[6]) <= float(with_gan[3]) <= float(with_gan[7])  # the interval over groups
    assert int(with_gan[9]) == int(without[9]) > 100_000 and float(with_gan[10]) > 0
    assert r"mean $\pm$ SD" in (checkout / "comparison/classifier_paired.tex").read_text()
    assert re.search(
        r"use-synthesis-none-seed-1 .*\| – +\| – +\| – +\| – +\|",
        run(checkout, "phytoscope", "compare").split("Classifier")[1],
    )
    assert results(checkout) == before


def test_a_papers_systems_run_and_stand_beside_its_figures(checkout, monkeypatch, capsys):
    monkeypatch.chdir(checkout)
    monkeypatch.setitem(STUDIES, "detection", ["ssd_inception_v2_adam"])
    assert main(["compare", "--paper", "detection"]) == 0
    assert re.search(
        r"ssd_inception_v2_adam +\| ssd on test_resnet +\| adam_modified .*\| 0.7307 \|", capsys.readouterr().out
    )


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout_it_gives_the_same_bytes(finished, tmp_path, source):
    commit(project := copy_checkout(tmp_path / "project"))
    pip = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    if source == "wheel":
        run(tmp_path, "pip", "wheel", *pip, project)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{project.as_uri()}"
    run(tmp_path, "pip", "install", *pip, "--target", site := tmp_path / "site", package)
    options = [part for key, value in SETTINGS.items() for part in ("--set", f"{key}={value}")]
    run(tmp_path, "phytoscope", "init", "w", "--photos", finished.parent / "photos", *options, path=site)
    workspace = tmp_path / "w"
    assert f"phytoscope @ {'git+' * (source == 'git')}file:" in (workspace / "requirements.txt").read_text()
    assert not run(workspace, "git", "status", "--porcelain")
    run(workspace, "dvc", "repro", path=site)
    assert results(workspace) == results(finished)
