"""Messages for mistyped keys and values, each naming the nearest valid one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from phytoscope.errors import UserError, nearest
from phytoscope.trunks.names import INCEPTION_V2

CLASS_MAP = "ingest.class_map"  # one setting, though its value has keys


def leaves(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and f"{prefix}{key}" != CLASS_MAP:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def schema_keys(schema: Any, prefix: str = "") -> Iterator[str]:
    hints = (
        {name: field.annotation for name, field in schema.model_fields.items()}
        if issubclass(schema, BaseModel)
        else {each.name: each.type for each in fields(schema)}
    )
    for name, hint in hints.items():
        if isinstance(hint, type) and hint.__module__.startswith("phytoscope"):
            yield from schema_keys(hint, f"{prefix}{name}.")
        elif name not in ("start_from", "source"):  # filled in by the configure stage
            yield f"{prefix}{name}"


def require_keys(tree: dict[str, Any], valid: list[str], source: str) -> None:
    for key, value in leaves(tree):
        within = [each for each in valid if each.startswith(f"{key}.")]
        if key in valid or (within and value is None):
            continue
        if within:
            suggestion = f"use.{key}" if f"use.{key}" in valid else within[0]
            raise UserError(f"{source}: {key} is a section, not a setting. Did you mean {suggestion}?")
        raise UserError(f"{source}: there is no setting {key}. Did you mean {nearest(key, valid)}?")


def require_choice(key: str, value: object, choices: Iterable[str], listed: bool = True) -> None:
    choices = sorted(choices)
    if value not in choices:
        others = f" The choices are {', '.join(choices)}." if listed else ""
        raise UserError(f"{key} cannot be {value!r}. Did you mean {nearest(str(value), choices)}?{others}")


@cache
def trunk_names() -> set[str]:
    """timm's networks and weights, read from its source, since importing it takes longer than a typo may."""
    timm = find_spec("timm")
    assert timm and timm.origin
    source = "".join(path.read_text(encoding="utf-8") for path in (Path(timm.origin).parent / "models").glob("*.py"))
    networks = set(re.findall(r"@register_model\ndef (\w+)", source))
    tagged = {name for name in re.findall(r"\n +['\"]([\w.-]+)['\"] ?:", source) if name.split(".")[0] in networks}
    return {INCEPTION_V2, *networks, *tagged}


def require_trunk(key: str, name: str) -> None:
    network, names = name.split(".")[0], trunk_names()
    tags_are_computed = network != INCEPTION_V2 and not any(each.startswith(f"{network}.") for each in names)
    if not (network in names and tags_are_computed):
        require_choice(key, name, names, listed=False)


def explain(error: ValidationError, valid: list[str]) -> UserError:
    """One line per wrong setting. A value that may take several forms fails once for each, so those are joined."""
    by_key: dict[str, list[Any]] = {}
    for fault in error.errors():
        paths = [".".join(map(str, fault["loc"][:depth])) for depth in range(len(fault["loc"]), 0, -1)]
        by_key.setdefault(next((path for path in paths if path in valid), paths[0]), []).append(fault)
    lines = []
    for key, faults in by_key.items():
        wants = " or ".join(
            fault["msg"].removeprefix("Value error, ").removeprefix("Input should be ") for fault in faults
        )
        value, words = faults[0]["input"], re.findall(r"'([^']+)'", wants)
        if faults[0]["type"] in ("value_error", "missing"):
            lines.append(f"{key}: {wants}.")
        else:
            hint = f" Did you mean {nearest(value, words)}?" if words and isinstance(value, str) else ""
            lines.append(f"{key} cannot be {value!r}.{hint} Expected: {wants}.")
    return UserError("\n".join(lines))
