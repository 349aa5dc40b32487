"""DVC experiments: running them beside the workspace, and reading what they recorded."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

import yaml

from phytoscope.configuration.compose import read_params, resolve
from phytoscope.errors import UserError, nearest
from phytoscope.workspace import run_tool

HERE = Path()
WORKSPACE = "workspace"


@dataclass(frozen=True)
class Experiment:
    name: str
    commit: str | None  # None for the workspace as it is

    def read(self, path: str) -> Any:
        """A git-tracked file's content, or None."""
        try:
            text = (
                run_tool(HERE, "git", "show", f"{self.commit}:./{path}")
                if self.commit
                else Path(path).read_text("utf-8")
            )
        except (UserError, FileNotFoundError):
            return None
        return json.loads(text) if path.endswith(".json") else yaml.safe_load(text)

    def scores(self, kind: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """Validation and test metrics. Test metrics that an earlier model left behind count as none."""
        stages = (self.read("dvc.lock") or {}).get("stages", {})
        made, scored = (
            [each for each in stages.get(f"{stage}@{kind}", {}).get(side, ()) if each["path"] == f"models/{kind}"]
            for stage, side in (("validate", "outs"), ("evaluate", "deps"))
        )
        test = self.read(f"metrics/{kind}.json") if made == scored else None
        return self.read(f"metrics/validation/{kind}.json") or {}, test or {}


def recorded() -> dict[str, str]:
    """Commits by experiment name, oldest first."""
    listed = run_tool(
        HERE, "git", "for-each-ref", "--sort=creatordate", "--format=%(objectname) %(refname)", "refs/exps"
    )
    return {name: commit for commit, name in re.findall(r"(?m)^(\w+) refs/exps/\w\w/\w+/(\S+)$", listed)}


def find(name: str) -> Experiment:
    known = recorded()
    if name == WORKSPACE or name in known:
        return Experiment(name, known.get(name))
    try:
        return Experiment(
            name, run_tool(HERE, "git", "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
        )
    except UserError:
        raise UserError(
            f"There is no experiment or commit {name}. Did you mean {nearest(name, [*known, WORKSPACE])}?"
        ) from None


def name_for(*parts: object) -> str:
    return re.sub(r"[^\w-]+", "-", "-".join(map(str, parts)), flags=re.ASCII).strip("-")


def _assignment(key: str, value: object) -> str:
    quoted = "'{}'".format(str(value).replace("'", "\\'"))  # Hydra's grammar does not read JSON's \u escapes
    return f"++{key}={quoted if isinstance(value, str) else json.dumps(value)}"


def _unused(name: str) -> str:
    """An earlier experiment of the same name is kept."""
    known = recorded()
    return next(each for each in chain([name], (f"{name}-{number}" for number in count(2))) if each not in known)


def run_all(trials: dict[str, dict[str, Any]], target: str) -> dict[str, Experiment]:
    """Run each named set of overrides up to the stage `target`, beside the workspace. Failed ones are left out."""
    params = read_params(HERE)
    for overrides in trials.values():  # a typo in the last must not wait for the first
        resolve(HERE, params | overrides)
    if Path("data.dvc").exists() and "cache: false" not in Path("data.dvc").read_text("utf-8"):
        run_tool(HERE, "dvc", "commit", "--force", "data.dvc")  # an experiment sees only recorded photos
    done = {}
    for number, (wanted, overrides) in enumerate(trials.items(), 1):
        name = _unused(wanted)
        print(f"Experiment {number} of {len(trials)}: {name}", file=sys.stderr, flush=True)
        settings = [part for key, value in overrides.items() for part in ("-S", _assignment(key, value))]
        command = [sys.executable, "-m", "dvc", "exp", "run", "--temp", "--name", name, *settings, target]
        if subprocess.run(command, stdout=sys.stderr).returncode:
            print(f"{name} failed; its log is above. Going on with the rest.", file=sys.stderr)
        else:
            done[wanted] = find(name)
    return done
