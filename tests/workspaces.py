"""Small workspaces for tests, run through the real stage modules."""

import contextlib
import json
import runpy
import shutil
import sys
from pathlib import Path
from unittest import mock

from phytoscope.workspace import write_params

CHECKOUT = Path(__file__).parents[1]
PREPARE = ["configure", "download", "annotate_convert", "split"]
DETECTOR = ["train_detector", "validate detector", "evaluate detector"]
CLASSIFIER = ["dcgan_synthesize", "train_classifier", "validate classifier", "evaluate classifier"]
EVERYTHING = [*PREPARE, *DETECTOR, *CLASSIFIER, "report"]

TINY = {
    "dataset.demo_photos": 40,
    "use.synthesis": "none",
    "synthesis.per_class": 4,
    "synthesis.min_steps": 2,
    "synthesis.batch_size": 8,
    **{
        f"{model}.{key}": value
        for model in ("detector", "classifier")
        for key, value in {"pretrained": False, "image_size": 64, "epochs": 1, "min_steps": 0, "batch_size": 8}.items()
    },
    "detector.trunk": "test_resnet",
    "detector.width": 32,
    "classifier.trunk": "test_resnet",
}


def read(path):
    return json.loads(Path(path).read_bytes())


def set_params(folder, overrides):
    write_params(CHECKOUT / "params.yaml", folder / "params.yaml", overrides)


def run_stages(folder, stages):
    with contextlib.chdir(folder):
        for stage in stages:
            with mock.patch.object(sys, "argv", stage.split()):
                runpy.run_module(f"stages.{stage.split()[0]}")


def build(folder, stages, overrides):
    shutil.copytree(CHECKOUT / "conf", folder / "conf", dirs_exist_ok=True)
    set_params(folder, TINY | overrides)
    run_stages(folder, stages)
    return folder


def weights(folder, kind):
    name = "synthetic/generator" if kind == "synthesis" else f"trained/{kind}/weights"
    return (folder / f"build/{name}.safetensors").read_bytes()


def without_trunk(classifier, side=32):
    return {"use.classifier": classifier, "classifier.trunk": None, "classifier.image_size": side}
