"""Trunks by name: `inception_v2`, or a timm network."""

from contextlib import suppress
from typing import Any

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from timm.models import VisionTransformer, get_pretrained_cfg

from phytoscope.canvas import Canvas
from phytoscope.errors import UserError
from phytoscope.trunks.base import Trunk
from phytoscope.trunks.convolutional import ConvolutionalTrunk, stages_of
from phytoscope.trunks.general import GeneralTrunk
from phytoscope.trunks.inception_v2 import inception_v2_stages
from phytoscope.trunks.names import INCEPTION_V2, is_transformer
from phytoscope.trunks.transformer import TransformerTrunk

MISFITS = (AssertionError, AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError)


def weights_on_disk(name: str) -> str | None:
    published = get_pretrained_cfg(name)
    path = published and published.hf_hub_id and try_to_load_from_cache(published.hf_hub_id, "model.safetensors")
    return path if isinstance(path, str) else None


def create_network(name: str, pretrained: bool, **options: Any) -> Any:
    """Weights that are on disk are used without a word to the hub, so a machine without network waits for nothing."""
    if ":" in name:  # timm would fetch such a network's definition from wherever a model file says
        raise ValueError(f"{name} is not one of timm's own networks")
    try:
        if pretrained and (path := weights_on_disk(name)):
            options["pretrained_cfg_overlay"] = {"file": path, "custom_load": False}
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **options)
    except Exception as error:  # the hub, its HTTP client and timm each raise their own kinds
        if not pretrained:
            raise
        raise UserError(
            f"The pretrained weights of {name} could not be had: {error}\n"
            "Run `phytoscope fetch` once where huggingface.co can be reached, or choose another trunk. "
            "To train from random weights, set detector.pretrained=false or classifier.pretrained=false."
        ) from error


def _tried(trunk: Trunk, canvas: Canvas) -> list[torch.Tensor]:
    with torch.no_grad():
        maps: list[torch.Tensor] = trunk.eval()(torch.zeros(1, 3, canvas.height, canvas.width)).maps
    return maps


def _in_stages(network: Any, canvas: Canvas, last_only: bool, colours: tuple[Any, Any]) -> Trunk | None:
    """The network cut into stages that can be frozen one by one, if it is of a kind that allows it."""
    with suppress(*MISFITS):
        if isinstance(network, VisionTransformer):
            _tried(transformer := TransformerTrunk(network, *colours, last_only), canvas)
            return transformer
        if not network.pretrained_cfg.get("fixed_input_size"):
            trunk = ConvolutionalTrunk(stages_of(network), *colours)
            if _tried(trunk, canvas)[-1].shape[1] == network.feature_info[-1]["num_chs"]:
                return trunk
    return None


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

    options: dict[str, object] = {}
    if is_transformer(name):
        options["img_size"] = (canvas.height, canvas.width)
    elif dilated and name.startswith("resnet"):
        options["output_stride"] = 16
    network = create_network(name, pretrained, **options)
    published = timm.data.resolve_model_data_config(network)  # type: ignore[attr-defined,no-untyped-call]
    colours = published["mean"], published["std"]
    if trunk := _in_stages(network, canvas, last_only, colours):
        return trunk
    try:
        _tried(trunk := GeneralTrunk(network, *colours, resized="img_size" not in options), canvas)
    except MISFITS as error:
        raise UserError(
            f"{name} cannot take {canvas.width}×{canvas.height} px ({error}). "
            f"Set image_size to {published['input_size'][1]}, the size that it was trained at."
        ) from error
    return trunk
