"""Saved models as ONNX, with the card that says how to feed them and read them."""

import logging
import shutil
import tempfile
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from phytoscope.errors import UserError
from phytoscope.inference.torch_network import load_module
from phytoscope.modelfile import EXPORTED, SEEN, WEIGHTS, Card, file_hash, find_models, read_card, verified, write_card
from phytoscope.outputs import require_new_folder


class _AsTuple(nn.Module):
    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.module(image).values())


def _export_one(folder: Path, card: Card, out: Path) -> None:
    module = load_module(folder, card).to(memory_format=torch.contiguous_format)
    image = torch.zeros(1, card.canvas.height, card.canvas.width, 3, dtype=torch.uint8)
    out.mkdir()
    for logger in ("torch.onnx", "onnx_ir"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*LeafSpec|.*create_unbacked_symint")  # within PyTorch and torchvision
        program = torch.onnx.export(
            _AsTuple(module).eval(), (image,), input_names=["image"], output_names=list(module(image)), verbose=False
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(out / EXPORTED, external_data=False)
    shutil.copyfile(verified(folder, SEEN, card), out / SEEN)
    hashes = {name: value for name, value in card.hashes.items() if name != WEIGHTS}
    write_card(out, card.model_copy(update={"hashes": hashes | {EXPORTED: file_hash(out / EXPORTED)}}))


def export(models: Path, out: Path) -> list[str]:
    """The kinds of model written. `out` appears whole or not at all."""
    require_new_folder(out)
    found = {folder: read_card(folder) for folder in find_models(models).values()}
    for folder, card in found.items():
        if card.exported:
            raise UserError(f"{folder} is already exported. Copy it as it is.")
        if card.architecture["architecture"] == "svm":
            raise UserError(f"{folder} is an SVM, whose descriptors have no ONNX form. Use that folder as it is.")
    out.resolve().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.resolve().parent) as scratch:
        (staged := Path(scratch, "models")).mkdir()
        for folder, card in found.items():
            _export_one(folder, card, staged / card.kind)
        if out.exists():
            out.rmdir()
        staged.rename(out)
    return [card.kind for card in found.values()]
