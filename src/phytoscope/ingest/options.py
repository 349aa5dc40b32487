"""The command-line options that `inspect` and `convert` share."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from phytoscope.errors import UserError, nearest
from phytoscope.ingest.settings import IngestSettings

_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number such as 0.1", str: "text"}


def add_source_arguments(parser: argparse.ArgumentParser, nargs: str | None = None) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", nargs=nargs, help="a folder or zip of photos, or a workspace"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an ingest setting as in params.yaml, such as ingest.missing_labels_are_negatives=true",
    )


def photos_in(folder: Path) -> Path:
    """A workspace keeps them in data/."""
    return folder / "data" if (folder / "dvc.yaml").exists() and (folder / "data").is_dir() else folder


def settings_from(assignments: list[str]) -> IngestSettings:
    import yaml
    from pydantic import TypeAdapter

    settings = IngestSettings()
    types: dict[str, Any] = {each.name: each.type for each in fields(settings)}
    for assignment in assignments:
        key, _, written = assignment.removeprefix("ingest.").partition("=")
        if key not in types:
            raise UserError(f"--set {assignment}: no such setting. Did you mean ingest.{nearest(key, types)}?")
        try:
            setattr(settings, key, TypeAdapter(types[key]).validate_python(yaml.safe_load(written), strict=True))
        except (ValueError, yaml.YAMLError):
            expected = _EXPECTED[(get_args(types[key]) or (types[key],))[0]] if key != "class_map" else "{old: new}"
            raise UserError(f"--set {assignment}: ingest.{key} takes {expected}.") from None
    return settings
