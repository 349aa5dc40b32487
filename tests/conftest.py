import contextlib
import os
import shutil
import zipfile
from collections import Counter

import pytest
from pipelines import commit, drawn_photos, run
from workspaces import EVERYTHING, PREPARE, TINY, build

from phytoscope.workspace import init

if "PYTEST_XDIST_WORKER" in os.environ:  # threads that outnumber the cores spend their time waiting for each other
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that the quick ones can even out the workers' ends."""
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: -slow[item.path])


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def _outside_the_checkout(tmp_path_factory):
    """After `make run` the checkout is a workspace, whose results the commands would see."""
    with contextlib.chdir(tmp_path_factory.mktemp("elsewhere")):
        yield


@pytest.fixture(scope="session")
def _prepared(tmp_path_factory):
    return build(tmp_path_factory.mktemp("prepared"), PREPARE, {})


@pytest.fixture
def prepared(_prepared, tmp_path):
    """A workspace of 40 drawn photos, converted and split."""
    return shutil.copytree(_prepared, tmp_path / "workspace")


@pytest.fixture(scope="session")
def _workspace(tmp_path_factory):
    base = tmp_path_factory.mktemp("workspace")
    settings = TINY | {"use.budget": "quick", "use.detector": "none", "classifier.min_steps": 20}
    init(base / "w", drawn_photos(base / "photos", 40), [f"{key}={value}" for key, value in settings.items()])
    run(base / "w", "dvc", "repro")
    commit(base / "w")
    return base / "w"


@pytest.fixture
def workspace(_workspace, tmp_path):
    """A git and DVC workspace as `init` makes it, with a small classifier trained and committed."""
    return shutil.copytree(_workspace, tmp_path / "w")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A finished workspace whose small models have learned something. Its photos are unpacked in photos/."""
    overrides = {"dataset.demo_photos": 120, "split.test": 0.2, "detector.min_steps": 120, "classifier.min_steps": 120}
    folder = build(tmp_path_factory.mktemp("trained"), EVERYTHING, overrides)
    with zipfile.ZipFile(folder / "build/download/demo.zip") as archive:
        archive.extractall(folder / "photos")
    return folder


@pytest.fixture(scope="session")
def exported(trained):
    from phytoscope.inference.export import export

    export(trained / "models", trained / "exported")
    return trained / "exported"
