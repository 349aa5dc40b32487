"""What is kept of each photo to find its copies. Flips and quarter turns change neither descriptor."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 64
_BINS = 6
_FREQUENCIES = 9
_UPPER = np.triu_indices(_FREQUENCIES)

# Descriptors are small integers, so that distances are exact whatever the order of summation.
FINGERPRINT = np.dtype(
    [
        ("grey", np.uint8, (SIDE, SIDE)),
        ("colours", np.uint8, _BINS**3),
        ("layout", np.uint8, 2 * len(_UPPER[0])),
    ]
)

_levels = np.arange(256)
_brightness, _tint = _levels / 255, 0.5 + np.tanh((_levels - 128) / 28) / 2  # most tints are faint
_BRIGHTNESS_BINS, _TINT_BINS = (
    np.maximum(0, 1 - np.abs(scale[:, None] * (_BINS - 1) - np.arange(_BINS))).astype(np.float32)
    for scale in (_brightness, _tint)
)
_bell = np.exp(-2 * np.linspace(-1, 1, SIDE // 2) ** 2)
_CENTRE_WEIGHTS = (np.outer(_bell, _bell).reshape(-1, 1) / _bell.sum() ** 2).astype(np.float32)
_COSINES = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(SIDE) + 0.5) / SIDE).astype(np.float32)


def thumbnail_of(image: Image.Image) -> Image.Image:
    return image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=3)


def fingerprint(thumbnail: Image.Image) -> bytes:
    """One FINGERPRINT."""
    grey = np.asarray(thumbnail.convert("L"))
    return grey.tobytes() + _colours(thumbnail).tobytes() + _layout(grey).tobytes()


def _colours(thumbnail: Image.Image) -> NDArray[np.uint8]:
    """A soft colour histogram, weighted to the centre so that a crop barely moves it."""
    y, cb, cr = np.asarray(thumbnail.reduce(2).convert("YCbCr")).reshape(-1, 3).T
    tints = _TINT_BINS.take(cb, axis=0).T.copy()[:, None] * _TINT_BINS.take(cr, axis=0).T.copy()
    shares = tints.reshape(_BINS**2, -1) @ (_BRIGHTNESS_BINS.take(y, axis=0) * _CENTRE_WEIGHTS)
    return np.asarray(np.cbrt(shares) * 255, np.uint8)  # the root lets rare colours count


def _layout(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Strengths of the lowest frequencies, which survive a change of colour."""
    strength = np.abs(_COSINES @ (grey - np.float32(grey.mean())) @ _COSINES.T)
    both_ways = strength[_UPPER], strength.T[_UPPER]
    values = np.concatenate([np.maximum(*both_ways), np.minimum(*both_ways)])
    return np.asarray(np.sqrt(values / (values.sum() + 1)) * 255, np.uint8)
