"""Writing a trained network as a saved model."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn

from phytoscope.modelfile import SEEN, WEIGHTS, Card, file_hash, seen_keys, short_key, write_card
from phytoscope.store import TEST, Collection
from phytoscope.training.settings import Training


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}))


def save_model(
    folder: Path, model: nn.Module, manifest: Collection, settings: Training, seed: int, **card: Any
) -> None:
    write_tensors(folder / WEIGHTS, model.state_dict())
    seen = [photo for photo in manifest.photos if photo.split != TEST]
    keys = {short_key(photo.key) for photo in seen}
    if settings.start_from and (start := Path(settings.start_from.path)).is_dir():
        keys |= seen_keys(start)
    write_tensors(folder / SEEN, {"keys": torch.tensor(sorted(keys))})
    hashes = {
        **{name: file_hash(folder / name) for name in (WEIGHTS, SEEN)},
        "data": hashlib.sha256(repr(seen).encode()).hexdigest(),
        "settings": hashlib.sha256(f"{seed} {settings.model_dump_json()}".encode()).hexdigest(),
    }
    write_card(folder, Card(classes=manifest.classes, provenance=manifest.provenance, hashes=hashes, **card))
