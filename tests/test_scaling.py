"""Several processes, several nodes, and more data than memory."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from workspaces import CHECKOUT, PREPARE, build, read, run_stages, weights

from benchmarks.harness import free_port
from phytoscope.store import VALIDATION, read_collection
from phytoscope.workspace import tool_environment

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's shell and limits")]

LINEAR = """
import os
from torch import nn
from phytoscope.classification.base import LayerStack

class Model(LayerStack):
    def __init__(self, architecture, classes, canvas, pretrained):
        layers = [nn.AvgPool2d(1, canvas.width // 8), nn.Conv2d(3, 4, 1, bias=False), nn.BatchNorm2d(4)]
        super().__init__(layers, [], classes, canvas)

    def embed(self, images):
        if not self.training and images.any():
            with open(f"seen-{os.environ.get('LOCAL_RANK', 0)}", "a") as file:
                file.write("." * len(images))
        return super().embed(images)
"""
LINEAR_SETTINGS = {"use.classifier": "linear", "classifier.trunk": None}
SRUN = '#!/bin/sh\nshift 2\nSLURM_NODEID=1 "$@" &\nSLURM_NODEID=0 "$@" && wait $!\n'


def start(folder, stage, *before, **environment):
    command = [*before, sys.executable, "-m", f"stages.{stage}"]
    subprocess.run(command, cwd=folder, env=tool_environment({"PYTHONPATH": str(CHECKOUT), **environment}), check=True)


def with_linear_model(folder):
    (folder / "conf/classifier").mkdir(parents=True, exist_ok=True)
    (folder / "conf/classifier/linear.py").write_text(LINEAR)
    (folder / "conf/classifier/linear.yaml").write_text("defaults: [_paper, _self_]\narchitecture: linear\n")
    return folder


@pytest.mark.parametrize("shape", [{"classifier.processes": 2}, {"classifier.nodes": 2}])
def test_two_processes_take_the_steps_of_one_and_check_each_photo_once(prepared, shape, capfd):
    """Without augmentation, the mean gradient of two half batches is the whole batch's, but for rounding."""
    settings = LINEAR_SETTINGS | {"classifier.epochs": 3, "classifier.image_size": 256, "classifier.precision": "fp32"}
    build(with_linear_model(prepared), ["configure", "dcgan_synthesize", "train_classifier"], settings)
    folder, seen = prepared / "build/trained/classifier", len((prepared / "seen-0").read_text())
    alone = [load_file(folder / f"{name}.safetensors") for name in ("weights", "held_out")]
    (prepared / "seen-0").unlink()

    build(prepared, ["configure"], settings | shape)
    (prepared / "srun").write_text(SRUN)
    (prepared / "srun").chmod(0o755)
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "GLOO_SOCKET_IFNAME": "lo"}
    slurm = {"SLURM_JOB_ID": "1", "PATH": f"{prepared}:{tool_environment()['PATH']}", **meeting}
    start(prepared, "train_classifier", **(slurm if "classifier.nodes" in shape else {}))
    assert "srun" not in capfd.readouterr().err

    together = [load_file(folder / f"{name}.safetensors") for name in ("weights", "held_out")]
    for one, two in zip(alone, together, strict=True):
        assert all(np.allclose(one[name], two[name], atol=1e-4, rtol=1e-3) for name in one)
    assert len(together[1]["logits"]) == len(read_collection(prepared / "build/splits/all.parquet").part(VALIDATION))
    shares = [len(path.read_text()) for path in prepared.glob("seen-*")]
    assert sum(shares) == seen and len(shares) == shape.get("classifier.processes", 1)


def test_a_detector_on_two_processes_scores_as_on_one(trained, tmp_path):
    settings = {"dataset.demo_photos": 120, "split.test": 0.2, "detector.min_steps": 120, "detector.processes": 2}
    start(build(tmp_path, PREPARE, settings), "train_detector")
    run_stages(tmp_path, ["validate detector"])
    one, two = (read(folder / "metrics/validation/detector.json") for folder in (trained, tmp_path))
    assert one["map50_low"] <= two["map50_high"] and two["map50_low"] <= one["map50_high"]
    assert two["map50"] > 0.6  # the seed alone moves it by 0.1 either way


def test_the_gan_trains_on_two_processes(prepared):
    build(prepared, ["configure"], {"use.synthesis": "dcgan", "synthesis.processes": 2, "synthesis.min_steps": 6})
    start(prepared, "dcgan_synthesize")
    assert read(prepared / "metrics/synthesis.json")["images"] == 16
    assert read(prepared / "plots/synthesis/curve.json")[-1]["discriminator"] == pytest.approx(2 * np.log(2), abs=0.7)


def test_data_of_three_times_the_allowed_memory_trains_to_the_same_weights(tmp_path):
    allowed, side, photos = 1_400_000_000, 1024, 1500
    for number, colours in enumerate(np.random.default_rng(0).integers(256, size=(photos, 4, 4, 3), dtype=np.uint8)):
        (tmp_path / f"data/{number % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(colours).save(tmp_path / f"data/{number % 2}/{number}.png")
    settings = {"use.dataset": "photos", "ingest.group_near_copies": False, "ingest.derive_boxes": False}
    settings |= {"classifier.image_size": side, "classifier.batch_size": 4, "runtime.workers": 1}
    build(with_linear_model(tmp_path), [*PREPARE, "dcgan_synthesize"], LINEAR_SETTINGS | settings)
    split = read(tmp_path / "metrics/split.json")
    assert (split["train"] + split["validation"]) * side * side * 3 >= 3 * allowed

    start(tmp_path, "train_classifier", OMP_NUM_THREADS="1")
    in_memory = weights(tmp_path, "classifier")
    (tmp_path / "build/trained/classifier/weights.safetensors").unlink()
    start(tmp_path, "train_classifier", "prlimit", f"--data={allowed}", OMP_NUM_THREADS="1")
    assert weights(tmp_path, "classifier") == in_memory
