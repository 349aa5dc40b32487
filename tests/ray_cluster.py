"""Runs `phytoscope ARGUMENTS --ray ...` on a new cluster of two nodes, and kills the first worker that trains.

Run it in a network that has only a loopback: Ray listens on every address that it finds.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil
from pipelines import wait_for

ADDRESS = "127.0.0.1:6379"
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_worker_niceness="0")
os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex())


def descendants(word):
    found = []
    for each in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [each] * (word in " ".join(each.cmdline()))
    return found


def start_node(*options):
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--node-ip-address=127.0.0.1"]
    node = subprocess.Popen(
        [*command, "--num-cpus=1", "--object-store-memory=100000000", "--disable-usage-stats", *options],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
    )
    assert any("Ray runtime started" in line for line in node.stdout)
    return node


with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
    os.environ["TMPDIR"] = scratch
    try:
        nodes = [start_node("--head", "--include-dashboard=false"), start_node(f"--address={ADDRESS}")]
        sweep = subprocess.Popen([sys.executable, "-m", "phytoscope", *sys.argv[1:], "--ray", ADDRESS])
        wait_for(lambda: descendants("stages.train_") or sweep.poll() is not None)
        if training := descendants("stages.train_"):
            next(each for each in training[0].parents() if each.cmdline()[0].startswith("ray::")).kill()
            print("Killed a worker.", flush=True)
        sys.exit(sweep.wait())
    finally:
        for each in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                each.kill()
