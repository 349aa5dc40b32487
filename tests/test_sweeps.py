import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pipelines import WITHOUT_NETWORK, edit, repro, require_own_network, run, wait_for
from workspaces import CHECKOUT, read

from phytoscope.cli import main
from phytoscope.comparison.experiments import find, recorded
from phytoscope.comparison.runners import gpu_shares
from phytoscope.comparison.snapshot import snapshot_note, take_snapshot
from phytoscope.comparison.space import Space
from phytoscope.comparison.sweep import _plan
from phytoscope.errors import UserError
from phytoscope.workspace import init, tool_environment, write_params

RATE = "classifier.learning_rate"


@pytest.fixture
def settings_only(tmp_path, monkeypatch):
    shutil.copytree(CHECKOUT / "conf", tmp_path / "conf")
    shutil.copy(CHECKOUT / "params.yaml", tmp_path)
    run(tmp_path, "git", "init", "-q")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_grid_spans_lists_and_ranges():
    space = Space({"a": ["x", [1, 2]], "b": {"low": 0.001, "high": 0.1, "log": True}, "c": {"low": 1, "high": 2}})
    assert [tuple(point.values()) for point in space.grid()] == [
        (a, b, c) for a in ("x", [1, 2]) for b in (0.001, 0.01, 0.1) for c in (1, 2)
    ]


def test_random_draws_are_log_uniform_and_tpe_closes_in_on_the_best():
    space = Space({"rate": {"low": 1e-4, "high": 1.0, "log": True}, "kind": ["a", "b"]})
    blind = [space.draw(0, number, []) for number in range(60)]
    assert blind[7] == space.draw(0, 7, []) != space.draw(1, 7, [])
    assert 20 < sum(point["rate"] < 0.01 for point in blind) < 40
    scored = [(point, (point["kind"] == "b") - abs(point["rate"] - 0.001)) for point in blind[:30]]
    guided = [space.draw(0, number, scored) for number in range(30, 40)]
    assert sum(point["kind"] == "b" and point["rate"] < 0.01 for point in guided) >= 8


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("detector.epocs: [1, 2]", "Did you mean detector.epochs"),
        ("detector.optimizer: [adamw, sdg]", "Did you mean sgd"),
        ("detector.learning_rate: {low: 1, high: 0.1}", "low must be below high"),
        ("detector.averaging: {low: 0.0, high: 1.001}", "detector.averaging cannot be 1.001"),
        ("detector.epochs: []", "a list of values"),
        ("split.seed: [0, 1]", "other photos"),
        ("use.detector: [dense, none]", "switches off"),
        ("a: [", "cannot be read"),
    ],
)
def test_a_bad_space_is_refused_before_anything_runs(settings_only, capsys, space, message):
    Path("conf/sweep/bad.yaml").write_text(space)
    assert main(["sweep", "bad", "--trials", "1"]) == 1
    assert re.search(f"(?s)bad.yaml.*{message}", capsys.readouterr().err)
    assert not Path("build").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["detector", "classifier", "detection_paper"])
def test_the_given_spaces_can_run(settings_only, name):
    plan = _plan(name, "tpe", 6, 0)
    assert [point is None for point in plan.points] == [False] * 4 + [True] * 2
    with pytest.raises(UserError, match="from 1 to 1,000"):
        _plan(name, "random", 1001, 0)


@pytest.mark.parametrize(
    ("visible", "each", "expected"),
    [("4,5,7", 1, ["4", "5", "7"]), ("0,1,2,3,4", 2, ["0,1", "2,3"]), ("3", 1, [None]), ("0,1", 0, [None])],
)
def test_each_worker_gets_its_own_gpus(monkeypatch, visible, each, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [share.get("CUDA_VISIBLE_DEVICES") for share in gpu_shares(each)] == expected


def validation_scores(names):
    return [find(name).read("metrics/validation/classifier.json") for name in names]


@pytest.mark.slow
def test_a_sweep_survives_failure_and_a_kill_and_its_best_trial_is_adopted(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    Path("conf/sweep/rate.yaml").write_text(f"{RATE}: [1.0e-6, 1.0e+30, 0.01]")
    command = ["phytoscope", "sweep", "rate", "--method", "grid"]
    with subprocess.Popen([sys.executable, "-m", *command]) as first:
        wait_for(recorded)
        first.kill()
    edit(Path("conf/classifier/pretrained.yaml"), "smoothing: 0.1", "smoothing: 0.4")  # too late for this sweep
    printed = run(workspace, *command, fails=True)

    assert "Continuing rate" in printed and "(1 of 3)" not in printed
    assert re.search(r"(?s)rate-t02 failed.*Training diverged", printed)
    names = ["rate-t01", "rate-t03"]
    scores = dict(zip(names, validation_scores(names), strict=True))
    best, worst = re.findall(r"\| (rate-t\d+)", printed)
    assert (scores[best]["accuracy"], scores[best]["macro_f1"]) >= (
        scores[worst]["accuracy"],
        scores[worst]["macro_f1"],
    )
    assert find("rate-t03").read("resolved.yaml")["classifier"]["label_smoothing"] == 0.1
    logs = "".join(path.read_text() for path in Path(".cache/trials").glob("*.log"))
    assert set(re.findall("Running stage '(.+)'", logs)) == {"configure", "train-classifier", "validate@classifier"}

    shown = json.loads(run(workspace, "dvc", "exp", "show", "--json"))[1]["experiments"]
    assert sorted(each["name"] for each in shown) == names
    for metrics in (each["revs"][0]["data"]["metrics"] for each in shown):
        assert "accuracy" in metrics["metrics/validation/classifier.json"]["data"]
        assert "test_photos" not in json.dumps(metrics)

    run(workspace, "dvc", "exp", "apply", best)
    assert repro(workspace)[0] == {"evaluate@classifier"}
    assert read("metrics/validation/classifier.json") == scores[best]


def test_a_workspace_without_photos_of_its_own_has_a_snapshot(tmp_path, monkeypatch):
    init(tmp_path / "w", None, ["use.budget=quick"])
    monkeypatch.chdir(tmp_path / "w")
    take_snapshot("refs/snapshots/demo", "a note")
    assert snapshot_note("refs/snapshots/demo") == "a note"
    assert find("refs/snapshots/demo").read("dvc.lock")["stages"]["report"]["cmd"] == "not run"
    assert not run(tmp_path / "w", "git", "status", "--porcelain")


@pytest.mark.slow
def test_two_ray_nodes_give_the_same_metrics_though_a_worker_is_killed(workspace, tmp_path, monkeypatch):
    pytest.importorskip("ray")
    require_own_network()
    monkeypatch.chdir(workspace)
    sweep = ["sweep", "classifier", "--trials", "2"]
    assert "dvc remote add" in run(workspace, "phytoscope", *sweep, "--ray", "127.0.0.1:6379", fails=True)
    run(workspace, "dvc", "remote", "add", "-d", "store", "../store")
    local = shutil.copytree(workspace, tmp_path / "local")
    cluster = [*WITHOUT_NETWORK, sys.executable, CHECKOUT / "tests/ray_cluster.py", *sweep]
    assert "Killed a worker" in subprocess.check_output(cluster, text=True, env=tool_environment())
    on_ray = validation_scores(names := ["classifier-t01", "classifier-t02"])
    run(workspace, "dvc", "exp", "apply", names[1])
    assert repro(workspace, "validate@classifier") == (set(), set())

    run(local, "phytoscope", *sweep)
    monkeypatch.chdir(local)
    assert validation_scores(names) == on_ray and on_ray[0] != on_ray[1]


@pytest.mark.slow
def test_after_fetch_a_run_needs_no_network(workspace, tmp_path):
    require_own_network()
    pretrained = {"classifier.trunk": "resnet18.a1_in1k", "classifier.pretrained": True}
    write_params(workspace / "params.yaml", workspace / "params.yaml", pretrained)
    environment = tool_environment({"HF_HUB_CACHE": str(tmp_path / "hub")})

    def output(*command, offline=False):
        line = [*WITHOUT_NETWORK * offline, sys.executable, "-m", *command]
        return subprocess.check_output(line, cwd=workspace, env=environment, stderr=subprocess.STDOUT, text=True)

    assert "resnet18.a1_in1k are not here yet" in output("phytoscope", "doctor", offline=True)
    output("phytoscope", "fetch")
    assert "huggingface" not in output("dvc", "repro", "validate@classifier", offline=True)
    assert read(workspace / "models/classifier/model.json")["architecture"]["trunk"] == "resnet18.a1_in1k"
