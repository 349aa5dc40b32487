"""What the earlier stages left in a workspace."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from phytoscope.modelfile import Card, read_card
from phytoscope.outputs import read_json
from phytoscope.store import Collection, read_collection

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Result:
    """One evaluated model."""

    card: Card
    manifest: Collection
    test: dict[str, Any]
    validation: dict[str, Any]
    per_class: Rows
    predictions: Rows
    curve: Rows


def read_result(kind: str) -> Result | str:
    """The result, or why there is none."""
    test = read_json(Path(f"metrics/{kind}.json"))
    if "skipped" in test:
        return str(test["skipped"])
    names = (
        f"metrics/validation/{kind}",
        f"plots/{kind}/per_class",
        f"build/predictions/{kind}",
        f"plots/{kind}/curve",
    )
    card, manifest = read_card(Path("models", kind)), read_collection(Path(f"build/splits/{kind}.parquet"))
    return Result(card, manifest, test, *(read_json(Path(f"{name}.json")) for name in names))
