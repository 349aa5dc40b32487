"""Reading what DVC experiments recorded."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from phytoscope.errors import UserError, nearest
from phytoscope.modelfile import KINDS, Kind
from phytoscope.workspace import HERE, run_tool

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


def affected_models(keys: Iterable[str]) -> list[Kind]:
    sections = {key.removeprefix("use.").split(".")[0].replace("synthesis", "classifier") for key in keys}
    return [kind for kind in KINDS if kind in sections or not sections <= set(KINDS)]
