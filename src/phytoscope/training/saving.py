"""Writing a trained network as a saved model."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn

from phytoscope.modelfile import SEEN, WEIGHTS, Card, file_hash, short_key, write_card
from phytoscope.resolved import Settings
from phytoscope.store import TEST, Collection


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}))


def save_model(
    folder: Path, model: nn.Module, manifest: Collection, settings: Settings, seed: int, **card: Any
) -> None:
    write_tensors(folder / WEIGHTS, model.state_dict())
    seen = [photo for photo in manifest.photos if photo.split != TEST]
    write_tensors(folder / SEEN, {"keys": torch.tensor(sorted({short_key(photo.key) for photo in seen}))})
    hashes = {
        **{name: file_hash(folder / name) for name in (WEIGHTS, SEEN)},
        "data": hashlib.sha256(repr(seen).encode()).hexdigest(),
        "settings": hashlib.sha256(f"{seed} {settings.model_dump_json()}".encode()).hexdigest(),
    }
    write_card(folder, Card(classes=manifest.classes, provenance=manifest.provenance, hashes=hashes, **card))
