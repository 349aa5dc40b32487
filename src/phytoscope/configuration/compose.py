"""The configure stage: conf/ composed by Hydra, params.yaml's choices on top, checked and written down."""

from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from phytoscope.classification.settings import NETWORKS
from phytoscope.configuration.mistakes import (
    explain,
    leaves,
    require_choice,
    require_keys,
    require_trunk,
    schema_keys,
)
from phytoscope.configuration.schema import Schema
from phytoscope.errors import UserError
from phytoscope.methods import method_file, source_hash
from phytoscope.modelfile import CARD, KINDS, file_hash, find_models, read_card
from phytoscope.resolved import RESOLVED, SWITCHED_OFF, header

GROUPS = ("dataset", "budget", "detector", "classifier", "synthesis", "study")
MODELS = ("detector", "classifier", "synthesis")
NO_SAVED_MODEL = "conf/no-saved-model"
SETTINGS = list(schema_keys(Schema))
PARAMS = [*(f"use.{group}" for group in GROUPS), "start_from", *SETTINGS]


def choices(workspace: Path, group: str) -> list[str]:
    return sorted(path.stem for path in (workspace / "conf" / group).glob("[!_.]*.yaml"))


def read_params(workspace: Path) -> dict[str, Any]:
    """params.yaml by dotted key. OmegaConf reads it, because PyYAML takes DVC's `1e-05` for text."""
    try:
        params = cast(dict[str, Any], OmegaConf.to_container(OmegaConf.load(workspace / "params.yaml")))
    except (OSError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise UserError(f"params.yaml cannot be read. Run this in a workspace, or mend the file: {error}") from error
    require_keys(params, PARAMS, "params.yaml")
    return dict(leaves(params))


def _composed(workspace: Path, params: dict[str, Any]) -> dict[str, Any]:
    chosen = {group: params[f"use.{group}"] for group in GROUPS if f"use.{group}" in params}
    for group, choice in chosen.items():
        require_choice(f"use.{group}", choice, choices(workspace, group))
    try:
        with initialize_config_dir(str((workspace / "conf").resolve()), version_base="1.3"):
            config = compose("config", [f"{group}={choice}" for group, choice in chosen.items()])
        for key in SETTINGS:
            if key in params:
                OmegaConf.update(config, key, params[key], merge=False, force_add=True)
        tree = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise UserError(f"conf/ cannot be composed: {error}") from error
    del tree["budget"]  # its values have gone into the models' sections
    require_keys(tree, SETTINGS, "conf/")
    return tree


def _add_start(tree: dict[str, Any], workspace: Path, start: str) -> None:
    """Hand each model its own saved weights, so that one of them changing retrains only that one."""
    path = workspace / start
    if path.is_file():
        tree["detector"]["start_from"] = {"path": start, "sha256": file_hash(path)}
        return
    for kind, folder in find_models(path).items():
        card, section = read_card(folder), tree[kind]
        if card.exported:
            raise UserError(
                f"start_from: {folder} is exported and cannot be trained. Give the models/ folder it came from."
            )
        saved, wanted = (
            [each["architecture"], str(each["trunk"]).split(".")[0]] for each in (card.architecture, section)
        )
        if wanted[0] != "none" and (saved != wanted or saved[0] == "svm"):
            raise UserError(
                f"start_from: {folder} is {saved[0]} (trunk {saved[1]}), from which {wanted[0]} (trunk {wanted[1]}) "
                f"cannot be fine-tuned. Match use.{kind} and {kind}.trunk to it, or name only the other model's folder."
            )
        section["start_from"] = {
            "path": (Path(start) / folder.relative_to(path)).as_posix(),
            "sha256": file_hash(folder / CARD),
        }


def resolve(workspace: Path, params: dict[str, Any]) -> dict[str, Any]:
    """Every stage's settings, from the workspace's conf/ and `params` by dotted key."""
    params = {key: value for key, value in params.items() if value is not None}
    tree = _composed(workspace, params)
    if (start := params.get("start_from", NO_SAVED_MODEL)) != NO_SAVED_MODEL:
        _add_start(tree, workspace, str(start))
    for kind in KINDS:
        if (method := workspace / method_file(kind, str(tree[kind]["architecture"]))).is_file():
            tree[kind]["source"] = source_hash(method.read_bytes())
    try:
        resolved = Schema.model_validate(tree).model_dump(mode="json")
    except ValidationError as error:
        raise explain(error, SETTINGS) from error

    require_choice("detector.architecture", resolved["detector"]["architecture"], choices(workspace, "detector"))
    if not resolved["classifier"]["source"]:
        require_choice("classifier.architecture", resolved["classifier"]["architecture"], [*NETWORKS, "none"])
    for model, key in zip(MODELS, ("trunk", "trunk", "judge"), strict=True):
        if resolved[model][key] is not None:
            require_trunk(f"{model}.{key}", resolved[model][key])
        if resolved[model]["architecture"] == "none":
            resolved[model] = dict(SWITCHED_OFF)
    return resolved


def configure(workspace: Path) -> None:
    text = yaml.safe_dump(resolve(workspace, read_params(workspace)), sort_keys=False, allow_unicode=True)
    (workspace / RESOLVED).write_text(header(workspace) + text, encoding="utf-8", newline="\n")
