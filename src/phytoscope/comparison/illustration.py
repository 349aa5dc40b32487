"""The apple paper's figures of one photo: its two segmentations, and a classifier's feature maps."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torchvision.utils import save_image

from phytoscope.canvas import WHOLE, cut_out
from phytoscope.classification.segmentation import otsu, three_means
from phytoscope.errors import UserError
from phytoscope.inference.drawing import shown
from phytoscope.inference.predictor import read_file
from phytoscope.inference.torch_network import load_module
from phytoscope.modelfile import find_models, read_card
from phytoscope.outputs import require_new_folder

SIDE = 350
LAYERS = 5
TILE = 64


def _feature_maps(folder: Path, data: bytes, name: str) -> list[Tensor]:
    """The rectified outputs of the first convolutions, (filters, rows, columns) each."""
    card = read_card(folder)
    if card.exported:
        raise UserError(f"{folder} is exported, so its layers cannot be seen. Give the models/ folder it came from.")
    module, maps = load_module(folder, card), []
    for layer in [each for each in module.modules() if isinstance(each, nn.Conv2d)][:LAYERS]:
        layer.register_forward_hook(lambda _layer, _inputs, output: maps.append(output[0].relu()))
    module(torch.tensor(np.stack(cut_out(data, name, card.canvas, [WHOLE]))))
    return maps


def illustrate(models: Path, photo: Path, out: Path) -> None:
    require_new_folder(out)
    found, upload = find_models(models), read_file(photo)
    maps = _feature_maps(found.get("classifier") or found["detector"], upload.data, upload.name)
    image = np.asarray(shown(upload.data, upload.name, SIDE))
    clusters = three_means(image)
    colours = np.array(
        [image[clusters == each].sum(0) / max((clusters == each).sum(), 1) for each in range(3)], np.uint8
    )
    out.mkdir(parents=True, exist_ok=True)
    for name, pixels in {"photo": image, "otsu": otsu(image), "three_means": colours[clusters]}.items():
        Image.fromarray(pixels).save(out / f"{name}.png")
    for number, filters in enumerate(maps, 1):
        tiles = nn.functional.interpolate(filters[:, None], TILE)
        save_image(tiles, out / f"feature_maps_{number}.png", nrow=16, normalize=True, scale_each=True, pad_value=1)
