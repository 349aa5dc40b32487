"""One trial: `dvc exp run` in a copy of a snapshot, on this machine or on a cluster's node.

A copy serves trial after trial, so the photos are checked out once.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dvc.config import Config

from phytoscope.errors import UserError
from phytoscope.workspace import run_tool, tool_environment

SNAPSHOT = "refs/snapshot"


@dataclass(frozen=True)
class Job:
    """What all trials share."""

    ref: str
    history: Path | bytes  # the workspace, or a git bundle of it
    target: str  # the last stage to run
    storage: dict[str, Any]  # DVC's settings: the workspace's own cache, or a remote
    author: dict[str, str]


@dataclass(frozen=True)
class Outcome:
    log: str
    bundle: bytes | None  # the experiment, unless it failed


def _assignment(key: str, value: object) -> str:
    quoted = "'{}'".format(str(value).replace("'", "\\'"))  # Hydra's grammar does not read JSON's \u escapes
    return f"++{key}={quoted if isinstance(value, str) else json.dumps(value)}"


def _check_out(job: Job, copy: Path) -> None:
    def git(*arguments: str) -> str:
        return run_tool(copy, "git", *arguments).strip()

    copy.mkdir(parents=True, exist_ok=True)
    for left_by_a_kill in (copy / ".git").glob("*.lock"):
        left_by_a_kill.unlink()
    git("init", "--quiet")
    for key, value in job.author.items():
        git("config", key, value)
    if isinstance(job.history, bytes):
        (copy / ".git/history").write_bytes(job.history)
    source = job.history if isinstance(job.history, Path) else copy / ".git/history"
    git("fetch", "--quiet", "--update-shallow", str(source), f"+{job.ref}:{SNAPSHOT}")
    for ref in git("for-each-ref", "--format=%(refname)", "refs/exps").split():
        git("update-ref", "--no-deref", "-d", ref)
    # The snapshot is left uncommitted on the user's commit, under which DVC then files the experiment.
    git("read-tree", "-u", "--reset", SNAPSHOT)
    git("update-ref", "--no-deref", "HEAD", f"{SNAPSHOT}^")
    git("clean", "--force", "-d")

    checked_out, snapshot = copy / ".git/checked-out", git("rev-parse", SNAPSHOT)
    if not checked_out.exists() or checked_out.read_text() != snapshot:
        (copy / ".dvc/config.local").unlink(missing_ok=True)
        with Config(str(copy / ".dvc")).edit("local") as config:
            config.update(job.storage)
            config["cache"]["type"] = "reflink,hardlink,copy"  # safe here, where no file is changed in place
        fetch = ("pull", "--run-cache") if "remote" in job.storage else ("checkout",)
        run_tool(copy, "dvc", *fetch, "--force", "--allow-missing")
        checked_out.write_text(snapshot)


def run_trial(
    job: Job, name: str, overrides: dict[str, Any], copy: Path, log: Path, environment: dict[str, str]
) -> Outcome:
    settings = [part for key, value in overrides.items() for part in ("-S", _assignment(key, value))]
    command = [sys.executable, "-m", "phytoscope.tether", "exp", "run", "--name", name, *settings, job.target]
    try:
        _check_out(job, copy)
        with log.open("wb") as file:
            failed = subprocess.call(
                command, cwd=copy, env=tool_environment(environment), stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )
        text = log.read_text("utf-8", errors="replace")
        if failed:
            return Outcome(text, None)
        if "remote" in job.storage:
            run_tool(copy, "dvc", "push", "--run-cache")
        ref = run_tool(copy, "git", "for-each-ref", "--format=%(refname)", f"refs/exps/*/*/{name}").strip()
        run_tool(copy, "git", "bundle", "create", ".git/trial", ref, f"^{SNAPSHOT}^")
    except UserError as error:
        return Outcome(str(error), None)
    return Outcome(text, (copy / ".git/trial").read_bytes())
