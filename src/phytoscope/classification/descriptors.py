"""Colour, texture and shape descriptors of the masked part of an image of shape (height, width, 3)."""

from collections.abc import Callable, Sequence

import numpy as np
from mahotas.features import zernike_moments
from numpy.typing import NDArray
from skimage.color import rgb2hsv
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern
from skimage.measure import label

from phytoscope.classification.segmentation import Image, Mask, foreground

Vector = NDArray[np.float64]
COHERENT_SHARE = 0.01  # of the image: a patch of one colour at least this large is coherent
NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))  # round a 3×3 window
GREY_LEVELS = 16


def shares(codes: NDArray[np.integer], bins: int) -> Vector:
    return np.bincount(codes.ravel(), minlength=bins) / max(codes.size, 1)


def colour_codes(image: Image) -> NDArray[np.int64]:
    codes: NDArray[np.int64] = (image // 64) @ np.array([16, 4, 1])
    return codes


def gch(image: Image, mask: Mask) -> Vector:
    """Global colour histogram: 4×4×4 RGB bins."""
    return shares(colour_codes(image)[mask], 64)


def hsv(image: Image, mask: Mask) -> Vector:
    """8 hues × 3 saturations × 3 values."""
    bins = np.array([8, 3, 3])
    return shares(np.minimum((rgb2hsv(image[mask]) * bins).astype(int), bins - 1) @ np.array([9, 3, 1]), 72)


def ccv(image: Image, mask: Mask) -> Vector:
    """Colour coherence vector (Pass et al. 1996): the 64 colours in small patches, then in large ones."""
    codes = colour_codes(image)
    patches = label(np.where(mask, codes + 1, 0), connectivity=2)
    coherent = np.bincount(patches.ravel())[patches] >= COHERENT_SHARE * mask.size
    return shares((codes + 64 * coherent)[mask], 128)


def lbp(image: Image, mask: Mask) -> Vector:
    """Rotation-invariant uniform local binary patterns of each channel."""
    patterns = [local_binary_pattern(image[..., channel], 8, 1, "uniform").astype(int) for channel in range(3)]
    return np.concatenate([shares(each[mask], 10) for each in patterns])


def _uniform(bits: Mask) -> NDArray[np.int64]:
    """The count of set bits round the circle, or 9 if they change more than twice."""
    return np.where((bits != np.roll(bits, 1, 0)).sum(0) <= 2, bits.sum(0), 9)


def clbp(image: Image, mask: Mask) -> Vector:
    """Completed LBP (Guo et al. 2010) of each channel: 10 bins of signs, then 20 of magnitudes by centre."""
    rows, columns = image.shape[0] - 2, image.shape[1] - 2
    inner, parts = mask[1:-1, 1:-1], []
    for channel in np.moveaxis(image.astype(np.int16), 2, 0):
        centre = channel[1:-1, 1:-1][inner]
        steps = np.stack([channel[y : y + rows, x : x + columns][inner] for y, x in NEIGHBOURS]) - centre
        large = np.abs(steps) * np.int64(steps.size) >= np.abs(steps).sum()
        bright = centre * np.int64(centre.size) >= centre.sum()
        parts += [shares(_uniform(steps >= 0), 10), shares(_uniform(large) + 10 * bright, 20)]
    return np.concatenate(parts)


def glcm(image: Image, mask: Mask) -> Vector:
    """Contrast, homogeneity, energy and correlation of each channel's co-occurrences, over four directions."""
    parts = []
    for channel in np.moveaxis(image, 2, 0):
        levels = np.where(mask, channel // (256 // GREY_LEVELS), GREY_LEVELS).astype(np.uint8)
        counts = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, GREY_LEVELS + 1, symmetric=True)[:-1, :-1]
        parts += [graycoprops(counts, name).mean() for name in ("contrast", "homogeneity", "energy", "correlation")]
    return np.array(parts)


def isadh(image: Image, mask: Mask) -> Vector:
    """Improved sum and difference histograms (Dubey and Jalal 2012): of neighbours across, and of those down."""
    values = image.astype(np.int64)
    sums, differences = values[:, 1:] + values[:, :-1], np.abs(values[:, 1:] - values[:, :-1])
    inside = mask[1:, 1:] & mask[:-1, 1:] & mask[1:, :-1] & mask[:-1, :-1]
    binned = [
        (sums[1:] + sums[:-1]) // 64,
        np.abs(sums[1:] - sums[:-1]) // 4,
        (differences[1:] + differences[:-1]) // 4,
        np.abs(differences[1:] - differences[:-1]) // 4,
    ]
    return np.concatenate(
        [shares(each[inside][:, channel].clip(max=15), 16) for each in binned for channel in range(3)]
    )


def zernike(image: Image, mask: Mask) -> Vector:
    """Magnitudes of the mask's Zernike moments up to degree 8, about the image's centre."""
    moments: Vector = np.nan_to_num(zernike_moments(mask, np.hypot(*mask.shape) / 2, 8, (np.array(mask.shape) - 1) / 2))
    return moments


DESCRIPTORS: dict[str, Callable[[Image, Mask], Vector]] = {
    function.__name__: function for function in (gch, hsv, ccv, lbp, clbp, glcm, isadh, zernike)
}


def describe(image: Image, names: Sequence[str]) -> Vector:
    mask = foreground(image)
    return np.concatenate([DESCRIPTORS[name](image, mask) for name in names])
