"""The one photo decoder, so that conversion, training and prediction see the same pixels."""

import io
import math
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from phytoscope.errors import UserError
from phytoscope.exif import Shot, shot_of
from phytoscope.store import STORED_SIDE

MAX_PIXELS = 250_000_000  # the largest phone sensors have 200 million
MAX_PHOTO_BYTES = 500_000_000
PREVIEW_SIDE = 128

pi_heif.register_heif_opener()
Image.init()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # refused below instead

# Named, because some of Pillow's other decoders run outside programs.
_FORMATS: list[str] = [
    name for name in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF") if name in Image.OPEN
]
_PHOTO_NAME = re.compile(r"\.(jpe?g|jfif|png|webp|tiff?|bmp|gif|avif|hei[cf])($|[?&#%@!;:_ ][^/]*$)", re.I)
_SIDECAR_NAME = re.compile(r"\.(xml|txt|json|csv|xmp)$", re.I)
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Decoded:
    image: Image.Image  # upright RGB, perhaps reduced
    width: int  # of the upright, full-size photo
    height: int


@dataclass(frozen=True)
class Stored:
    data: bytes
    width: int  # of the upright, full-size photo
    height: int
    preview: Image.Image  # upright RGB, reduced where that was cheap
    orientation: int  # the original's EXIF orientation, 1 to 8
    mode: str  # the original's Pillow mode
    shot: Shot


def looks_like_photo(name: str) -> bool:
    """By name alone, including a download's `a.jpg?w=300` but not the `a.jpg?w=300.xml` beside it."""
    return bool(_PHOTO_NAME.search(name)) and not _SIDECAR_NAME.search(name)


def check_size(size: int, name: str) -> None:
    """Refuses an oversized file, so a caller need not read it first."""
    if size > MAX_PHOTO_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_PHOTO_BYTES // 10**6} MB. Save a smaller copy.")


def decode(data: bytes, name: str, at_least: tuple[int, int] | None = None) -> Decoded:
    """Decode by content. With `at_least` (width, height), skip detail that a photo so small cannot show."""
    with _opened(data, name) as image:
        return _decode(image, at_least)


def storable(data: bytes, name: str, side: int = STORED_SIDE) -> Stored:
    """The photo as the store keeps it. Always decodes, since nothing else reveals a truncated file."""
    with _opened(data, name) as image:
        orientation, mode, longest, shot = orientation_of(image), image.mode, max(image.size), shot_of(image)
        is_rgb = mode == "RGB" and not image.has_transparency_data
        if orientation == 1 and is_rgb and longest <= side:
            photo = _decode(image, (PREVIEW_SIDE, PREVIEW_SIDE))
            return Stored(data, photo.width, photo.height, photo.image, orientation, mode, shot)
        # Halving happens inside the JPEG decoder, several times faster than resizing to the very limit.
        factor = 2 ** max(0, math.ceil(math.log2(longest / side)))
        width, height = _turned(image.size, image)
        photo = _decode(image, (width // factor, height // factor))
        photo.image.thumbnail((side, side))
        encoded = io.BytesIO()
        photo.image.save(encoded, "JPEG", quality=92, exif=b"", xmp=b"", icc_profile=None)
        return Stored(encoded.getvalue(), photo.width, photo.height, photo.image, orientation, mode, shot)


def as_rgb(image: Image.Image) -> Image.Image:
    """Upright 8-bit RGB, as a viewer shows it on a white page."""
    image.load()
    orientation = orientation_of(image)  # after loading, which already turns a TIFF
    rgb = _plain_colours(image)
    if orientation == 1:
        return rgb
    upright = rgb.transpose(_TO_UPRIGHT[orientation])
    upright.info = {}  # or its EXIF would turn it a second time
    return upright


@contextmanager
def _opened(data: bytes, name: str) -> Iterator[Image.Image]:
    if not data:
        raise UserError(f"{name} is empty. Copy it again from where it came from, or remove it.")
    check_size(len(data), name)
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image
    except Image.DecompressionBombError:
        limit = MAX_PIXELS // 10**6
        raise UserError(f"{name} is over the limit of {limit} megapixels. Save a smaller copy.") from None
    except UnidentifiedImageError:
        raise UserError(
            f"{name} is not a JPEG, PNG, WebP, TIFF, BMP or HEIC photo. Save it as one, or remove it."
        ) from None
    except Exception as error:  # decoders raise a dozen types for a damaged file
        raise UserError(f"{name} is damaged or cut short ({error}). Copy it again, or remove it.") from None


def _decode(image: Image.Image, at_least: tuple[int, int] | None) -> Decoded:
    width, height = _turned(image.size, image)
    if at_least is None:
        return Decoded(as_rgb(image), width, height)
    wanted = max(1, at_least[0]), max(1, at_least[1])
    image.draft(None, _turned(wanted, image))
    rgb = as_rgb(image)
    factor = min(rgb.width // wanted[0], rgb.height // wanted[1])
    return Decoded(rgb.reduce(factor) if factor > 1 else rgb, width, height)


def orientation_of(image: Image.Image) -> int:
    with suppress(SyntaxError, ValueError, TypeError, struct.error):  # viewers ignore damaged EXIF too
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        if orientation in _TO_UPRIGHT:
            return int(orientation)
    return 1


def _turned(size: tuple[int, int], image: Image.Image) -> tuple[int, int]:
    """Converts a size between the image's stored and upright frames. Pillow gives a TIFF's upright."""
    return size[::-1] if orientation_of(image) > 4 and image.format != "TIFF" else size


def _plain_colours(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these to white
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = max(1.0 if image.mode == "F" else 65535.0, float(values.max()))
        image = Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
