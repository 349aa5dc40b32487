"""Boxes, captions and heat maps on copies of photos."""

import base64
import colorsys
import io
import zlib
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from phytoscope.canvas import fractions
from phytoscope.inference.predictor import Prediction
from phytoscope.photos import decode
from phytoscope.store import Corners
from phytoscope.text import printable

Colour = tuple[int, ...]
HEAT = (255, 40, 200)  # found on no leaf


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which covers more scripts than Pillow's own."""
    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    return ImageFont.truetype(Path(matplotlib.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


def class_colour(label: str) -> Colour:
    hue = zlib.crc32(label.encode()) % 360 / 360
    return tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(hue, 0.6, 1))


def shown(data: bytes, name: str, side: int) -> Image.Image:
    """The upright photo, with `side` as its longer side."""
    image = decode(data, name, (side, side)).image
    factor = side / max(image.size)
    return image.resize((max(1, round(image.width * factor)), max(1, round(image.height * factor))))


def _tag(image: Image.Image, text: str, left: float, top: float, colour: Colour) -> None:
    pen, font = ImageDraw.Draw(image), _font(max(11, max(image.size) // 40))
    _, _, width, height = pen.textbbox((0, 0), printable(text), font)
    left, top = max(0, min(left, image.width - width - 4)), max(0, top - height - 3)
    pen.rectangle((left, top, left + width + 4, top + height + 3), colour)
    pen.text((left + 2, top), printable(text), "black", font)


def draw_boxes(image: Image.Image, boxes: Iterable[tuple[Corners, str, Colour]]) -> None:
    """Each is corners in fractions of the photo, a caption (or none) and a colour."""
    for corners, caption, colour in boxes:
        left, top, right, bottom = np.multiply(corners, image.size * 2).tolist()
        ImageDraw.Draw(image).rectangle(
            (left, top, right, bottom), outline=colour, width=max(2, max(image.size) // 300)
        )
        if caption:
            _tag(image, caption, left, top, colour)


def draw_prediction(image: Image.Image, prediction: Prediction, captioned: bool = True) -> None:
    """An unfamiliar photo gets no boxes, as they would name a disease."""
    size = prediction.width, prediction.height
    boxes = [] if prediction.unfamiliar else reversed(prediction.boxes)
    draw_boxes(
        image, ((fractions(box.xyxy, *size), f"{box.label} {box.score:.0%}", class_colour(box.label)) for box in boxes)
    )
    if captioned:
        certain = f" {prediction.confidence:.0%}" if prediction.label and not prediction.unfamiliar else ""
        _tag(image, prediction.diagnosis + certain, 0, image.height, (255, 255, 255))


def with_heat(image: Image.Image, heat: list[list[float]]) -> Image.Image:
    mask = Image.fromarray((np.array(heat) * 170).astype(np.uint8)).resize(image.size, Image.Resampling.BICUBIC)
    return Image.composite(Image.new("RGB", image.size, HEAT), image, mask)


def data_url(content: Image.Image | bytes, media_type: str = "image/jpeg") -> str:
    if isinstance(content, Image.Image):
        content.save(encoded := io.BytesIO(), "JPEG", quality=85)
        content = encoded.getvalue()
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
