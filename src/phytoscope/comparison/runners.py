"""Where trials run: beside the workspace with a worker per GPU, or on a Ray cluster."""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from dvc.config import Config
from filelock import FileLock, Timeout

from phytoscope.comparison.worker import Job, Outcome, run_trial
from phytoscope.errors import UserError
from phytoscope.outputs import local_cache
from phytoscope.workspace import HERE, run_tool

RETRIES = 3
THREADS = "OMP_NUM_THREADS"


@dataclass(frozen=True)
class Runner:
    workers: int
    submit: Callable[[str, dict[str, Any]], Future[Outcome]]
    fetch_outputs: Callable[[str], object] = lambda commit: None


def log_file(name: str) -> Path:
    return local_cache("trials").absolute() / f"{name}.log"


def _job(ref: str, history: Path | bytes, target: str, storage: dict[str, Any]) -> Job:
    author = {key: run_tool(HERE, "git", "config", key).strip() for key in ("user.name", "user.email")}
    return Job(ref, history, target, storage, author)


def gpu_shares(each: int) -> list[dict[str, str]]:
    """The environment of each worker, with `each` GPUs of its own; a single worker where there are not two shares."""
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None and shutil.which("nvidia-smi"):
        with suppress(UserError):  # a driver without a card
            listed = ",".join(run_tool(HERE, "nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader").split())
    gpus = (listed or "").split(",")
    starts = range(0, len(gpus) - each + 1, each) if each else ()
    return [{"CUDA_VISIBLE_DEVICES": ",".join(gpus[at : at + each])} for at in starts] if len(starts) > 1 else [{}]


@contextmanager
def _free_copy() -> Iterator[Path]:
    """Locked, as another sweep may be running in this workspace."""
    for number in count():
        copy = local_cache("trials").absolute() / f"worker-{number}"
        lock = FileLock(copy.with_suffix(".lock"), timeout=0)
        with suppress(Timeout):
            lock.acquire()
            break
    try:
        yield copy
    finally:
        lock.release()


@contextmanager
def on_this_machine(ref: str, target: str, gpus_each: int) -> Iterator[Runner]:
    job = _job(ref, Path.cwd(), target, {"cache": {"dir": run_tool(HERE, "dvc", "cache", "dir").strip()}})
    shares, idle = gpu_shares(gpus_each), SimpleQueue[dict[str, str]]()
    for share in shares:
        idle.put(share)

    def work(name: str, overrides: dict[str, Any]) -> Outcome:
        share = idle.get()
        try:
            with _free_copy() as copy:  # checkpoints and downloads stay in the workspace, for any worker to find
                return run_trial(job, name, overrides, copy, log_file(name), share | {"DVC_ROOT": str(Path.cwd())})
        finally:
            idle.put(share)

    with ThreadPoolExecutor(len(shares)) as pool:
        yield Runner(len(shares), lambda name, overrides: pool.submit(work, name, overrides))


def require_remote() -> dict[str, Any]:
    """The default remote's settings, without the credentials in config.local: each node has its own."""
    if not find_spec("ray"):
        raise UserError("--ray needs the `ray` extra, here and on every node. Install it: pip install ray")
    config = Config(".dvc")
    if not (name := config["core"].get("remote")):
        raise UserError(
            "--ray needs a DVC remote that every node reaches. Add one: dvc remote add -d store /shared/store"
        )
    return {"core": {"remote": name}, "remote": {name: {"url": config["remote"][name]["url"]}}}


@cache
def _node_folder() -> tempfile.TemporaryDirectory[str]:
    """One for as long as Ray keeps this worker process."""
    return tempfile.TemporaryDirectory(prefix="phytoscope-", ignore_cleanup_errors=True)


def _on_node(job: Job, name: str, overrides: dict[str, Any], threads: str | None) -> Outcome:
    # A CPU's results depend on its threads, so a trial gets those that it would have without Ray.
    if threads == "":
        os.environ.pop(THREADS, None)
    folder = Path(_node_folder().name)
    return run_trial(job, name, overrides, folder / "copy", folder / "log", {THREADS: threads} if threads else {})


@contextmanager
def on_ray(address: str, ref: str, target: str, gpus_each: int) -> Iterator[Runner]:
    storage = require_remote()
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray
    from dvc.repo import Repo

    repo = Repo(".", config=storage)  # at a commit, DVC would resolve a relative remote from the root of the disk
    repo.push(revs=[run_tool(HERE, "git", "rev-parse", ref).strip()], run_cache=True)
    with tempfile.TemporaryDirectory() as scratch:
        run_tool(HERE, "git", "bundle", "create", f"{scratch}/history", ref)
        job = _job(ref, Path(scratch, "history").read_bytes(), target, storage)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise UserError(
            f"No Ray cluster answers at {address} ({error}). Check the address with `ray status`."
        ) from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]  # type: ignore[no-untyped-call]
        workers = sum(int(node.get("GPU", 0) // gpus_each) for node in nodes) if gpus_each else 0
        share = {"num_gpus": gpus_each} if workers else {"num_cpus": min((node["CPU"] for node in nodes), default=1)}
        threads = None if workers else os.environ.get(THREADS, "")
        task, shared = ray.remote(max_retries=RETRIES, max_calls=0, **share)(_on_node), ray.put(job)
        yield Runner(
            workers or max(1, len(nodes)),
            lambda name, overrides: task.remote(shared, name, overrides, threads).future(),
            lambda commit: repo.fetch(revs=[commit], run_cache=True),
        )
    finally:
        ray.shutdown()
