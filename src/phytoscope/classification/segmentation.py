"""The apple paper's two segmentations. Images are bytes of shape (height, width, 3)."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import vq
from skimage.color import rgb2gray, rgb2lab
from skimage.filters import threshold_otsu

Image = NDArray[np.uint8]
Mask = NDArray[np.bool_]
ROUNDS = 10


def otsu(image: Image) -> Mask:
    """The darker side of Otsu's threshold on grey."""
    grey = rgb2gray(image)
    darker: Mask = grey <= threshold_otsu(grey)
    return darker


def three_means(image: Image) -> NDArray[np.int32]:
    """Each pixel's cluster in Lab. They start dark, middling and light, so no seed is needed."""
    colours = rgb2lab(image).reshape(-1, 3)
    darkest, lightest = np.percentile(colours[:, 0], [2, 98])
    levels = np.linspace(darkest, lightest, 3)
    centres = colours[np.abs(colours[:, :1] - levels).argmin(0)]
    for _ in range(ROUNDS):
        clusters: NDArray[np.int32] = vq(colours, centres, check_finite=False)[0]
        members = clusters == np.arange(3)[:, None]
        counts = members.sum(1, keepdims=True)
        centres = np.where(counts > 0, members @ colours / counts.clip(1), centres)
    return clusters.reshape(image.shape[:2])


def foreground(image: Image) -> Mask:
    """All but the cluster that holds most of the border; everything, if that leaves next to nothing."""
    clusters = three_means(image)
    border = np.concatenate([clusters[0], clusters[-1], clusters[:, 0], clusters[:, -1]])
    kept: Mask = clusters != np.bincount(border).argmax()
    return kept if kept.mean() > 0.02 else np.ones_like(kept)
