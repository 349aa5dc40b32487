import base64
import io
import struct
import zlib

import numpy as np
import pytest
from photo_builders import Seen, encoded, scene, voc
from PIL import Image, ImageOps

from phytoscope import photos
from phytoscope.errors import UserError

# 64×32 pixels of one green, encoded once, since pi-heif has no encoder.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAX1tZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAA"
    "ACJpbG9jAAAAAERAAAEAAQAAAAABoQABAAAAAAAAABwAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABodmMxAAAAAA5waXRt"
    "AAAAAAABAAAA/WlwcnAAAADdaXBjbwAAAHZodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMA"
    "AAMAHroCQGEAAQAqQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbq5Ka5uAhoMCAAAAMDIAAAAwAhYgABAAZEAcFzwIkAAAATY29scm5j"
    "bHgAAQANAAaAAAAAFGlzcGUAAAAAAAAAQAAAAEAAAAAoY2xhcAAAAEAAAAABAAAAIAAAAAEAAAAAAAAAAv///+AAAAACAAAAEHBp"
    "eGkAAAAAAwgICAAAABhpcG1hAAAAAAAAAAEAAQWBAgMFhAAAACRtZGF0AAAAGCgBrxOA9SeBP/+UFH/7yOr/zJ2X558tTw=="
)


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "BMP"])
def test_upright_rgb_photo_keeps_its_bytes_and_is_read_by_content(format):
    data = encoded(scene(0), format, quality=95) if format in ("JPEG", "WEBP") else encoded(scene(0), format)
    assert photos.storable(data, "wrong.gif").data == data
    assert difference(photos.decode(data, "wrong.gif").image, scene(0)) < 8


def test_heic():
    image = photos.decode(HEIC, "IMG_1.HEIC").image
    assert (image.size, image.mode) == ((64, 32), "RGB")
    assert image.getpixel((30, 15)) == pytest.approx((40, 160, 60), abs=4)


def test_photos_are_found_whatever_their_name(tmp_path):
    names = ["a.JPG", "b.jpg@w=300", "c.JPG.jpg", "d.png", "no_extension", "e.php"]
    seen = Seen(tmp_path, {f"rust/{name}": seed for seed, name in enumerate(names)} | {"scab/f.jpg": 9})
    assert [file for file, label in seen.labels.items() if label == "rust"] == sorted(f"rust/{n}" for n in names)
    assert photos.looks_like_photo("a.jpg?w=300")
    assert not photos.looks_like_photo("a.jpg?w=300.xml")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_upright_in_training_and_prediction_alike(orientation, format):
    data = encoded(scene(1), format, orientation)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    predicted, stored = photos.decode(data, "a"), photos.storable(data, "a")
    assert (predicted.width, predicted.height) == (stored.width, stored.height) == expected.size
    assert difference(predicted.image, expected) == 0
    assert difference(photos.as_rgb(photos.as_rgb(Image.open(io.BytesIO(data)))), expected) == 0
    assert difference(photos.decode(stored.data, "a").image, expected) < 8


def palette_image():
    image = Image.new("P", (16, 16), 1)
    image.putpalette([0, 0, 0, 10, 200, 30])
    return image


@pytest.mark.parametrize(
    ("data", "colour"),
    [
        (encoded(Image.new("CMYK", (16, 16), (255, 0, 255, 0))), (0, 255, 0)),
        (encoded(Image.new("L", (16, 16), 70)), (70, 70, 70)),
        (encoded(palette_image(), "PNG"), (10, 200, 30)),
        (encoded(palette_image(), "PNG", transparency=1), (255, 255, 255)),
        (encoded(Image.new("RGBA", (16, 16), (0, 0, 0, 128)), "PNG"), (127, 127, 127)),
        (encoded(Image.new("I;16", (16, 16), 100 * 257), "PNG"), (100, 100, 100)),
        (encoded(Image.new("I;16B", (16, 16), 100 * 257), "TIFF"), (100, 100, 100)),
        (encoded(Image.new("F", (16, 16), 0.2), "TIFF"), (51, 51, 51)),
    ],
    ids=["cmyk", "grey", "palette", "transparent", "half-transparent", "16-bit png", "16-bit tiff", "float"],
)
def test_colours_are_as_a_viewer_shows_them(data, colour):
    for image in (photos.decode(data, "a").image, Image.open(io.BytesIO(photos.storable(data, "a").data))):
        assert image.getpixel((8, 8)) == pytest.approx(colour, abs=2)


def test_damaged_exif_does_not_cost_the_photo():
    assert photos.decode(encoded(scene(0), exif=b"Exif\0\0nonsense"), "a").width == 100


def test_truncated_and_empty_files_are_left_out_and_named(tmp_path):
    whole = encoded(scene(0))
    files = {"rust/cut.jpg": whole[: len(whole) // 2], "rust/empty.jpg": b"", "scab/empty.jpg": b""}
    seen = Seen(tmp_path, files | {"scab/good.jpg": whole})
    assert list(seen.photos) == ["scab/good.jpg"]
    assert seen.files("unreadable_photo") == list(files)
    assert "scab/empty.jpg is empty" in seen.said("unreadable_photo")
    assert "3 of 4 photos cannot be used" in seen.stops


def test_large_portrait_photo_is_reduced_but_reported_at_full_size(tmp_path):
    data = encoded(Image.new("RGB", (8000, 6000), "green"), orientation=6)
    reduced = photos.decode(data, "a", at_least=(700, 1000))
    assert (reduced.width, reduced.height, reduced.image.size) == (6000, 8000, (750, 1000))
    assert Image.open(io.BytesIO(photos.storable(data, "a").data)).size == (1500, 2000)
    box = ("rust", 100, 200, 5000, 7900)
    files = {"a.jpg": data, "a.xml": voc([box], (6000, 8000)), "b.jpg": 0, "b.xml": voc([("rust", 1, 2, 9, 8)])}
    assert Seen(tmp_path, files).boxes == {"a.jpg": [box], "b.jpg": [("rust", 1, 2, 9, 8)]}


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = bytearray(encoded(Image.new("L", (1, 1)), "PNG"))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(UserError, match=r"huge\.png is over the limit of 250 megapixels"):
        photos.decode(bytes(png), "huge.png")


def test_too_many_bytes_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "MAX_PHOTO_BYTES", 10**6)
    seen = Seen(tmp_path, {"a.jpg": encoded(scene(0)) + bytes(10**6)})
    assert "a.jpg is over the limit of 1 MB" in seen.said("unreadable_photo")
