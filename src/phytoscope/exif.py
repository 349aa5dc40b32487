"""What a camera noted in a photo."""

import math
import struct
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

_DAMAGED = (SyntaxError, ValueError, TypeError, KeyError, ArithmeticError, OSError, struct.error)


class Shot(NamedTuple):
    camera: str = ""
    taken: datetime | None = None  # by the camera's own clock
    position: tuple[float, float] | None = None  # degrees north and east


def _degrees(gps: dict[int, Any], value: int, reference: int) -> float:
    degrees, minutes, seconds = map(float, gps[value])
    return round((degrees + minutes / 60 + seconds / 3600) * (-1 if gps[reference] in ("S", "W") else 1), 6)


def shot_of(image: Image.Image) -> Shot:
    shot = Shot()
    with suppress(*_DAMAGED):
        exif = image.getexif()
        details = exif.get_ifd(IFD.Exif)
        names = exif.get(Base.Make), exif.get(Base.Model), details.get(Base.BodySerialNumber)
        taken = datetime.strptime(details[Base.DateTimeOriginal][:19], "%Y:%m:%d %H:%M:%S")
        shot = Shot(" ".join(str(name) for name in names if name), taken)
    with suppress(*_DAMAGED):
        gps = image.getexif().get_ifd(IFD.GPSInfo)
        north, east = (
            _degrees(gps, GPS.GPSLatitude, GPS.GPSLatitudeRef),
            _degrees(gps, GPS.GPSLongitude, GPS.GPSLongitudeRef),
        )
        if math.isfinite(north + east) and (north or east):  # phones without a fix write zeros
            shot = shot._replace(position=(north, east))
    return shot
