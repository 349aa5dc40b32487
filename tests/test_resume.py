"""Interrupted runs end as uninterrupted ones do."""

import errno
import multiprocessing
import random
import shutil
import subprocess
import sys
import time

import psutil
import pytest
import torch
from pipelines import results, wait_for
from workspaces import PREPARE, build, run_stages, weights, without_trunk

from phytoscope.training.checkpoints import Checkpoints
from phytoscope.workspace import tool_environment

EVERY_STEP = {"runtime.checkpoint_seconds": 0}
STAGES = {"detector": "train_detector", "classifier": "train_classifier", "synthesis": "dcgan_synthesize"}
FROZEN = {"classifier.trunk": "resnet18.a1_in1k", "classifier.pretrained": True, "classifier.frozen_stages": "all"}
HALF_WRITTEN = """
import atexit, os, pathlib, signal, time

began, killed = time.time(), pathlib.Path(__file__).with_name(os.environ.get("DVC_STAGE", "none") + ".killed")

@atexit.register
def die():
    if "DVC_STAGE" in os.environ and not killed.exists():
        killed.touch()
        for path in pathlib.Path().glob("[!.]*/**/*"):
            if path.is_file() and path.suffix not in ("", ".pyc") and path.stat().st_mtime >= began - 0.01:
                os.truncate(path, path.stat().st_size // 2)
        os.killpg(0, signal.SIGKILL)
"""


def prepare(folder, kind, overrides):
    build(folder, PREPARE + ["dcgan_synthesize"] * (kind == "classifier"), EVERY_STEP | overrides)
    return [STAGES[kind]]


def interrupt_after(saves, folder, stages, error=KeyboardInterrupt):
    def fsync(_, remaining=iter(range(saves))):  # noqa: B008
        if next(remaining, None) is None:
            raise error

    with pytest.MonkeyPatch.context() as patch, pytest.raises((SystemExit, KeyboardInterrupt)) as stop:
        patch.setattr("os.fsync", fsync)
        run_stages(folder, stages)
    return stop.value


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "saves", "overrides"),
    [
        ("detector", 2, {"use.detector": "rfcn", "detector.optimizer": "adam", "detector.epochs": 2}),
        (
            "classifier",
            4,
            {**without_trunk("cnn2d"), "classifier.optimizer": "nadam", "split.folds": 2, "classifier.epochs": 3},
        ),
        ("classifier", 3, {**FROZEN, "classifier.views": 2, "classifier.image_size": 128, "classifier.epochs": 2}),
        ("synthesis", 3, {"use.synthesis": "dcgan", "synthesis.judge": None, "split.folds": 2, "synthesis.epochs": 2}),
    ],
)
def test_ctrl_c_loses_no_work_and_changes_no_byte(prepared, monkeypatch, kind, saves, overrides):
    stages, saved, save = prepare(prepared, kind, overrides), [], Checkpoints.save
    monkeypatch.setattr(Checkpoints, "save", lambda self, name, *state: (save(self, name, *state), saved.append(name)))

    def outputs():
        folders = ("build/trained", "build/synthetic", "plots")
        return {path: path.read_bytes() for name in folders for path in (prepared / name).rglob("*.*")}

    run_stages(prepared, stages)
    expected, work = outputs(), saved.copy()
    saved.clear()
    for _ in range(2):
        interrupt_after(saves, prepared, stages)
    run_stages(prepared, stages)
    assert outputs() == expected
    assert saved == work
    assert not list((prepared / ".cache/resume").glob("*/"))


def test_a_full_disk_says_so_and_only_the_same_run_carries_on(prepared, capsys):
    stages = prepare(prepared, "detector", {})
    assert "is full" in str(interrupt_after(2, prepared, stages, OSError(errno.ENOSPC, "No space")))
    for change in ({"detector.learning_rate": 0.001}, {"split.seed": 1}):
        run_stages(prepared, prepare(prepared, "detector", change))
        assert "Carrying on" not in capsys.readouterr().out
    run_stages(prepared, prepare(prepared, "detector", {}))
    assert "Carrying on from step 2 of 4" in capsys.readouterr().out


def test_other_code_starts_anew(monkeypatch, tmp_path):
    from phytoscope.training import session

    monkeypatch.setattr(session, "LIBRARY", shutil.copytree(session.LIBRARY, tmp_path / "library"))
    before = session._fingerprint("detector"), session._fingerprint("classifier")
    (tmp_path / "library/detection/ssd.py").write_text("# edited")
    assert session._fingerprint("detector") != before[0] and session._fingerprint("classifier") == before[1]


def test_running_out_of_gpu_memory_names_the_setting(prepared, monkeypatch):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("phytoscope.detection.dense.Model.losses", exhausted)
    with pytest.raises(SystemExit, match=r"Lower detector\.batch_size \(now 8\)"):
        run_stages(prepared, ["train_detector"])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")
@pytest.mark.parametrize("kind", STAGES)
def test_three_kills_at_random_moments_change_no_byte(prepared, kind):
    gan = {"use.synthesis": "dcgan", "synthesis.judge": None} if kind == "synthesis" else {}
    stages = prepare(prepared, kind, {f"{kind}.min_steps": 60, **gan})
    processes, luck = multiprocessing.get_context("forkserver"), random.Random(0)
    processes.set_forkserver_preload(["phytoscope.detection.train", "phytoscope.classification.train"])

    def start():
        (process := processes.Process(target=run_stages, args=(prepared, stages))).start()
        return process

    def last_save():
        return [path.stat().st_mtime_ns for path in (prepared / ".cache/resume").glob("*/*.pt")]

    start().join()
    expected = weights(prepared, kind)
    shutil.rmtree(prepared / "build" / ("synthetic" if gan else "trained"))
    for _ in range(3):
        before, process = last_save(), start()
        wait_for(lambda before=before: last_save() != before)
        time.sleep(luck.uniform(0, 0.15))
        process.kill()
        process.join()
        assert process.exitcode == -9
    start().join()
    assert weights(prepared, kind) == expected


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_after_any_stage_is_killed_half_written_the_next_repro_finishes(workspace, tmp_path):
    expected = results(workspace)
    (workspace / "dvc.lock").unlink()
    shutil.rmtree(workspace / ".dvc/cache/runs")
    (hooks := tmp_path / "hooks").mkdir()
    (hooks / "sitecustomize.py").write_text(HALF_WRITTEN)
    command, environment = [sys.executable, "-m", "dvc", "repro"], tool_environment({"PYTHONPATH": str(hooks)})
    ends = [None]
    while ends[-1] in (None, -9):
        ends.append(subprocess.run(command, cwd=workspace, env=environment, start_new_session=True).returncode)
    assert ends[1:] == [-9] * 12 + [0]
    assert results(workspace) == expected


@pytest.mark.slow
def test_a_stage_ends_when_dvc_is_killed(workspace):
    command = [sys.executable, "-m", "dvc", "exp", "run", "-S", "classifier.min_steps=1000000"]
    with psutil.Popen(command, cwd=workspace, env=tool_environment()) as dvc:
        wait_for(lambda: list((workspace / ".cache/resume").glob("*/")))
        stages = dvc.children(recursive=True)
        dvc.kill()
    try:
        wait_for(lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in stages), 30)
    finally:
        for each in filter(psutil.Process.is_running, stages):
            each.kill()
    assert stages
