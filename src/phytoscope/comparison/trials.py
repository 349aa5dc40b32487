"""Running named sets of overrides on a snapshot, and bringing each home as an ordinary DVC experiment."""

import os
import re
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import chain, count
from pathlib import Path
from typing import Any

from phytoscope.comparison.experiments import Experiment, recorded
from phytoscope.comparison.runners import Runner, log_file, on_this_machine
from phytoscope.comparison.snapshot import drop_snapshot, take_snapshot
from phytoscope.comparison.worker import Outcome
from phytoscope.configuration.compose import MODELS, NO_SAVED_MODEL, read_params, resolve
from phytoscope.text import printable
from phytoscope.workspace import HERE, PATH_KEYS, run_tool

Overrides = dict[str, Any]
LOG_LINES = 12


def say(message: str) -> None:
    print("\n".join(map(printable, message.splitlines())), file=sys.stderr, flush=True)


def name_for(*parts: object) -> str:
    return re.sub(r"[^\w-]+", "-", "-".join(map(str, parts)), flags=re.ASCII).strip("-")


def unused(name: str, taken: Iterable[str]) -> str:
    """An earlier experiment of the same name is kept."""
    known = set(taken)
    return next(each for each in chain([name], (f"{name}-{number}" for number in count(2))) if each not in known)


def absolute_paths(params: Overrides) -> Overrides:
    """A trial runs in another folder."""
    paths = {key: str(params[key]) for key in PATH_KEYS if params.get(key) not in (None, NO_SAVED_MODEL)}
    return {key: Path(path).resolve().as_posix() for key, path in paths.items() if not Path(path).is_absolute()}


def gpus_needed(trials: Iterable[dict[str, Any]]) -> int:
    """By the hungriest of the resolved settings; 0 where a device is chosen by name."""
    return max(
        max(int(each[model].get("processes", 1)) for model in MODELS)
        * (str(each["runtime"]["device"]) in ("auto", "cuda"))
        for each in trials
    )


def _bring_home(name: str, finished: Future[Outcome], runner: Runner) -> Experiment | None:
    lost = finished.exception()  # a cluster's workers died under it, again and again
    outcome = Outcome(str(lost), None) if lost else finished.result()
    log_file(name).write_text(outcome.log, encoding="utf-8")
    if outcome.bundle is None:
        end = "\n".join(f"    {line}" for line in outcome.log.splitlines()[-LOG_LINES:])
        say(f"{name} failed, and the rest go on. The end of {log_file(name)}:\n{end}")
        return None
    (bundle := log_file(name).with_suffix(".bundle")).write_bytes(outcome.bundle)
    commit, ref = run_tool(HERE, "git", "bundle", "unbundle", str(bundle)).split()
    bundle.unlink()
    runner.fetch_outputs(commit)
    run_tool(HERE, "git", "update-ref", ref, commit)  # last, so that an experiment that is listed is whole
    return Experiment(name, commit)


def run_trials(
    runner: Runner, names: list[str], overrides_of: Callable[[str], Overrides], done: dict[str, Experiment]
) -> None:
    """Adds to `done` as trials end. Overrides are asked for when a worker is free, so they can learn from those."""
    waiting, running = [name for name in names if name not in done], dict[Future[Outcome], str]()
    log_file("").parent.mkdir(parents=True, exist_ok=True)
    while waiting or running:
        while waiting and len(running) < runner.workers:
            name = waiting.pop(0)
            overrides = overrides_of(name)
            shown = " ".join(f"{key}={value}" for key, value in overrides.items())
            say(f"{name} ({names.index(name) + 1} of {len(names)}): {shown}")
            running[runner.submit(name, overrides)] = name
        for finished in wait(running, return_when=FIRST_COMPLETED).done:
            if experiment := _bring_home(name := running.pop(finished), finished, runner):
                done[name] = experiment


def run_all(trials: dict[str, Overrides], target: str) -> dict[str, Experiment]:
    """Run each named set of overrides up to the stage `target`, beside the workspace. Failed ones are left out."""
    params, taken, done = read_params(HERE), recorded(), dict[str, Experiment]()
    gpus = gpus_needed([resolve(HERE, params | each) for each in trials.values()])  # a typo fails before any run
    wanted = {unused(name, taken): name for name in trials}
    take_snapshot(ref := f"refs/snapshots/{os.getpid()}", "Settings, code and data of a comparison")
    try:
        with on_this_machine(ref, target, gpus) as runner:
            say(f"Logs are in {log_file('').parent}.")
            run_trials(runner, list(wanted), lambda name: absolute_paths(params) | trials[wanted[name]], done)
    finally:
        drop_snapshot(ref)
    return {asked: done[name] for name, asked in wanted.items() if name in done}
