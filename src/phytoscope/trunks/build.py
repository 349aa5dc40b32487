"""Trunks by name: `inception_v2`, or a timm network."""

import timm
import torch
from timm.models import VisionTransformer

from phytoscope.canvas import Canvas
from phytoscope.errors import UserError
from phytoscope.trunks.base import Trunk
from phytoscope.trunks.convolutional import ConvolutionalTrunk, stages_of
from phytoscope.trunks.inception_v2 import inception_v2_stages
from phytoscope.trunks.names import INCEPTION_V2, is_transformer
from phytoscope.trunks.transformer import TransformerTrunk


def build_trunk(
    name: str,
    canvas: Canvas,
    pretrained: bool,
    *,
    dilated: bool = False,
    for_ssd: bool = False,
    last_only: bool = False,
) -> Trunk:
    """With `dilated`, a ResNet's last stage keeps stride 16; with `last_only`, a ViT shows just its last block."""
    if name == INCEPTION_V2:
        return ConvolutionalTrunk(inception_v2_stages(early_stride_16=for_ssd), (0.5,) * 3, (0.5,) * 3)

    if ":" in name:  # timm would fetch such a network's definition from wherever a model file says
        raise ValueError(f"{name} is not one of timm's own networks")
    options: dict[str, object] = {"num_classes": 0}
    if is_transformer(name):
        options["img_size"] = (canvas.height, canvas.width)
    elif dilated and name.startswith("resnet"):
        options["output_stride"] = 16
    try:
        network = timm.create_model(name, pretrained=pretrained, **options)  # type: ignore[arg-type]
    except Exception as error:  # the hub, its HTTP client and timm each raise their own kinds
        if not pretrained:
            raise
        raise UserError(
            f"The pretrained weights of {name} could not be had: {error}\n"
            "Connect to huggingface.co once (they are cached afterwards) or choose another trunk. "
            "To train from random weights, set detector.pretrained=false or classifier.pretrained=false."
        ) from error

    published = timm.data.resolve_model_data_config(network)  # type: ignore[attr-defined,no-untyped-call]
    mean, deviation = published["mean"], published["std"]
    try:
        if isinstance(network, VisionTransformer):
            trunk: Trunk = TransformerTrunk(network, mean, deviation, last_only)
        else:
            trunk = ConvolutionalTrunk(stages_of(network), mean, deviation)
        with torch.no_grad():
            trunk.eval()(torch.zeros(1, 3, canvas.height, canvas.width))
    except (AssertionError, AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise UserError(
            f"{name} cannot serve as a trunk at {canvas.width}×{canvas.height} px ({error}). "
            "Raise image_size, or choose a convolutional network or a plain ViT."
        ) from error
    return trunk
