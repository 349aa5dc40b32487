"""A saved model: a folder of model.json and safetensors files. Nothing in it is pickled."""

import hashlib
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from safetensors.numpy import load_file

from phytoscope.canvas import Canvas
from phytoscope.errors import UserError, require_known_format
from phytoscope.outputs import read_json, skip_reason, write_json
from phytoscope.store import Photo, Provenance

FORMAT_VERSION = 1
CARD = "model.json"
WEIGHTS = "weights.safetensors"
EXPORTED = "model.onnx"
SEEN = "seen.safetensors"  # `short_key` of each training and validation photo, so that none is ever scored
HELD_OUT = "held_out.safetensors"  # beside a classifier that awaits validation
Kind = Literal["detector", "classifier"]
KINDS: tuple[Kind, ...] = ("detector", "classifier")
HEADLINE = {"detector": "map50_voc11", "classifier": "accuracy"}


class Card(BaseModel):
    """All that is needed to use the weights beside it."""

    format_version: int = FORMAT_VERSION
    kind: Kind
    architecture: dict[str, Any]
    classes: list[str]
    canvas: Canvas  # the upright photo is stretched to this size, bicubically, and given as RGB bytes
    tiled_side: int | None = None  # a detector of tiles, cut from the photo scaled to the area of this square
    crops: bool = False  # a classifier of boxes, not of whole photos
    provenance: Provenance
    hashes: dict[str, str]  # SHA-256 of the weights, and of the data and settings that they came from
    # Fitted on validation photos:
    calibration: tuple[float, float] = (1, 0)  # slope and offset that turn logits into honest ones
    threshold: float = 0.5  # a detection with a lower calibrated score is not shown
    unfamiliar_above: float = 1e9  # of `strangeness`

    @property
    def exported(self) -> bool:
        return EXPORTED in self.hashes


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def short_key(key: str) -> int:
    return int(key[:15], 16)


def write_card(folder: Path, card: Card) -> None:
    write_json(folder / CARD, card.model_dump(mode="json"))


def read_card(folder: Path) -> Card:
    path = folder / CARD
    try:
        content = read_json(path)
        require_known_format(path, content["format_version"], FORMAT_VERSION)
        return Card.model_validate(content)
    except (OSError, ValueError, KeyError, TypeError, ValidationError) as error:
        raise UserError(f"{path} is damaged. Copy the model again, or restore it with `dvc checkout`.") from error


def verified(folder: Path, name: str, card: Card) -> Path:
    """The path of one of a model's files, once it matches the hash on the card."""
    path = folder / name
    if not path.is_file() or file_hash(path) != card.hashes.get(name):
        raise UserError(f"{path} is missing or damaged. Copy the model again, or restore it with `dvc checkout`.")
    return path


def seen_keys(folder: Path) -> set[int]:
    return set(load_file(verified(folder, SEEN, read_card(folder)))["keys"].tolist())


def never_seen(photos: list[Photo], seen: set[int]) -> list[Photo]:
    """The photos whose whole group is new to a model."""
    tainted = {photo.group for photo in photos if short_key(photo.key) in seen}
    return [photo for photo in photos if photo.group not in tainted]


def find_models(folder: Path) -> dict[Kind, Path]:
    """The saved models in `folder`, which is one model or holds a detector, a classifier or both."""
    found = {
        read_card(path).kind: path for path in (folder, *(folder / kind for kind in KINDS)) if (path / CARD).is_file()
    }
    if not found:
        reason = skip_reason(folder) or "Give the models/ folder that `dvc repro` writes."
        raise UserError(f"{folder} holds no saved model. {reason}")
    return found
