"""Running real git, DVC and phytoscope commands."""

import re
import shutil
import subprocess
import sys
import time
import zipfile

import pytest

from phytoscope.sources.demo import write_demo
from phytoscope.workspace import tool_environment

DETECTOR = {"train-detector", "validate@detector", "evaluate@detector"}
CLASSIFIER = {"train-classifier", "validate@classifier", "evaluate@classifier"}
RESULTS = ("models/*/*", "metrics/**/*.json", "plots/*/*")
WITHOUT_NETWORK = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def run(folder, *command, path="", fails=False):
    environment = tool_environment({"PYTHONPATH": str(path)})
    command = [sys.executable, "-m", *command] if command[0] != "git" else command
    result = subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    assert bool(result.returncode) == fails, result.stdout
    return result.stdout


def commit(folder):
    run(folder, "git", "add", "--all")
    run(folder, "git", "commit", "-qm", "state")


def results(folder):
    return {path.relative_to(folder): path.read_bytes() for pattern in RESULTS for path in folder.glob(pattern)}


def repro(folder, *targets):
    """The stages that ran, and those restored from the run cache, besides configure and report."""
    log = run(folder, "dvc", "repro", *targets)
    patterns = (r"Running stage '(.+)'", r"Stage '(.+)' is cached")
    return tuple(set(re.findall(pattern, log)) - {"configure", "report"} for pattern in patterns)


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), "utf-8", newline="\n")


def drawn_photos(folder, count):
    write_demo(archive := folder.with_suffix(".zip"), count)
    with zipfile.ZipFile(archive) as photos:
        photos.extractall(folder)
    return folder


def wait_for(condition, seconds=300):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end
        time.sleep(0.01)
    return value


def require_own_network():
    if not shutil.which("unshare") or subprocess.run([*WITHOUT_NETWORK, "true"], capture_output=True).returncode:
        pytest.skip("needs `unshare` and `ip`, for a network that has only a loopback")
