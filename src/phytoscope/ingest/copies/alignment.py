"""Whether two grey thumbnails show the same photo, allowing for a flip, a quarter turn and a crop.

A span is the (start, length) of one axis, as a fraction of it. A pose is one of `turned`'s eight.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from phytoscope.ingest.copies.fingerprint import SIDE

Floats = NDArray[np.float32]
Spans = NDArray[np.float64]  # (rows or columns, start or length)

_STEPS = ((2.0, 0), (1.4, 0.7), (1.0, 0.7), (1.0, 0))  # the blur of each, and the likeness needed to take it
_INNER = slice(1, -1), slice(1, -1)
_MAX_CROP = 0.35
_MIN_CORRELATION = 0.8
_MAX_MISMATCH = 0.4  # 0 for the same detail, 1 for unrelated detail
_MIN_MARKS = 5
_SAME_GREY = 8
_NOISE = 0.5  # energy of the detail that compression alone leaves
_CAPTIONS = SIDE // 6  # the margin where stock photos carry their watermarks
_TRIMMED = np.pad(np.ones((SIDE - 2, SIDE - 2), np.float32), 1)
_DAMPING = 1e-3 * np.eye(6)  # a blank photo has no best alignment
_COARSE_SIDE = 12
_SPANS = np.array([(0, 1), (0, 0.93), (0.07, 0.93), (0.04, 0.92), (0, 0.86), (0.07, 0.86), (0.14, 0.86), (0.1, 0.8)])
_CENTRES = ((np.arange(SIDE) + 0.5) / SIDE).astype(np.float32)
MATCH = np.dtype([("score", np.float32), ("pose", np.uint8), ("crop", np.uint8)])


def turned(images: NDArray[np.float32], pose: int) -> Floats:
    images = images.swapaxes(-1, -2) if pose & 4 else images
    return images[..., :: -1 if pose & 2 else 1, :: -1 if pose & 1 else 1]


def _sampler(positions: NDArray[np.floating], blur: float) -> Floats:
    """(positions, SIDE): resamples one axis through a Gaussian, `blur` pixels wide."""
    distance = (positions.astype(np.float32)[:, None] - _CENTRES) * np.float32(SIDE / blur)
    weights = np.exp(-np.minimum(distance * distance / 2, 30))  # subnormal floats are slow
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@cache
def _blur(width: float) -> Floats:
    return _sampler(_CENTRES, width)


def _blurred(image: Floats, width: float) -> Floats:
    return _blur(width) @ image @ _blur(width).T


_cells = (np.arange(_COARSE_SIDE) + 0.5) / _COARSE_SIDE
_CROPPERS = np.vstack([_sampler(start + length * _cells, 2.4 * length) for start, length in _SPANS])
_smooth = np.exp(-(((_cells[:, None] - _cells) * _COARSE_SIDE) ** 2) / 2)
_smooth /= _smooth.sum(axis=1, keepdims=True)
_SHARPEN = (np.eye(_COARSE_SIDE**2) - np.kron(_smooth, _smooth)).T.astype(np.float32)
_POSES = np.array(
    [turned(np.arange(_COARSE_SIDE**2, dtype=np.float32).reshape(_COARSE_SIDE, -1), pose).ravel() for pose in range(8)],
    np.intp,
)


def _coarse_detail(cells: Floats) -> Floats:
    detail = cells.reshape(-1, _COARSE_SIDE**2) @ _SHARPEN
    return np.asarray(detail / (np.sqrt(np.einsum("ij,ij->i", detail, detail))[:, None] + np.float32(0.1)))


def coarse_matches(grey: NDArray[np.uint8], others: NDArray[np.uint8]) -> NDArray[np.void]:
    """A MATCH for each of `others`: the pose in which it is most like some crop of `grey`."""
    crops = (_CROPPERS @ grey @ _CROPPERS.T).reshape(len(_SPANS), _COARSE_SIDE, len(_SPANS), -1).swapaxes(1, 2)
    whole = _CROPPERS[:_COARSE_SIDE]
    poses = _coarse_detail(whole @ others.astype(np.float32) @ whole.T)[:, _POSES]
    scores = (poses.reshape(-1, _COARSE_SIDE**2) @ _coarse_detail(crops).T).reshape(len(others), -1)
    matches = np.empty(len(others), MATCH)
    matches["score"] = scores.max(axis=1)
    matches["pose"], matches["crop"] = np.divmod(scores.argmax(axis=1), len(_SPANS) ** 2)
    return matches


def is_copy(grey: NDArray[np.uint8], other: NDArray[np.uint8], match: np.void) -> bool:
    source, target = grey.astype(np.float32), turned(other.astype(np.float32), int(match["pose"])).copy()
    spans = _SPANS[list(divmod(int(match["crop"]), len(_SPANS)))]
    for blur, least_likeness in _STEPS:
        seen, inside = _cropped(source, spans, _CENTRES[::2], blur)
        wanted = _blur(blur)[::2] @ target @ _blur(blur)[::2].T
        if least_likeness and _correlation(_ridges(seen), _ridges(wanted), inside[_INNER]) < least_likeness:
            return False  # most look-alikes end here, at a third of the cost
        spans = spans + _correction(seen, wanted, inside, spans)
        if np.abs(spans - (0, 1)).max() > _MAX_CROP:
            return False
    seen, inside = _cropped(source, spans, _CENTRES, 0.7)
    wanted = _blurred(target, 0.7)
    first, second = ((image - _blurred(image, 1.5)) * inside * _TRIMMED for image in (seen, wanted))
    # Weighted so that faint veins count as much as the outline, which different leaves can share.
    energy = _blurred(first * first + second * second, 3)
    if _correlation(first, second, 1 / (energy + _NOISE)) < _MIN_CORRELATION:
        return False
    # A shared backdrop with another leaf, or a shared outline with other lesions, differs somewhere.
    mismatch = _blurred((first - second) ** 2, 3) / (energy + 2 * _NOISE + energy.mean() / 10)
    if mismatch[_CAPTIONS:-_CAPTIONS, _CAPTIONS:-_CAPTIONS].max() > _MAX_MISMATCH:
        return False
    # One bare outline can be stretched onto another, so it proves a copy only as it stands.
    return _marks(second) >= _MIN_MARKS or bool(np.abs(_blurred(source - target, 1.0)).max() < _SAME_GREY)


def _cropped(source: Floats, spans: Spans, at: Floats, blur: float) -> tuple[Floats, NDArray[np.bool_]]:
    """The crop sampled `at` fractions of its sides, and which samples lie inside the source."""
    rows, columns = positions = spans[:, :1] + spans[:, 1:] * at
    seen = _sampler(rows, blur * spans[0, 1]) @ source @ _sampler(columns, blur * spans[1, 1]).T
    within = np.abs(positions - 0.5) < 0.5 - 1 / SIDE
    return seen, within[0, :, None] & within[1]


def _ridges(image: Floats) -> Floats:
    return 4 * image[_INNER] - image[:-2, 1:-1] - image[2:, 1:-1] - image[1:-1, :-2] - image[1:-1, 2:]


def _correction(seen: Floats, wanted: Floats, inside: NDArray[np.bool_], spans: Spans) -> Spans:
    """One Lucas-Kanade step at half resolution, free to change brightness and contrast too."""
    at = _CENTRES[::2]
    down = (seen[2:, 1:-1] - seen[:-2, 1:-1]) * (len(at) / 2 / spans[0, 1])
    across = (seen[1:-1, 2:] - seen[1:-1, :-2]) * (len(at) / 2 / spans[1, 1])
    effects = [down, down * at[1:-1, None], across, across * at[1:-1], wanted[_INNER], np.ones_like(down)]
    terms = (np.array(effects) * inside[_INNER]).reshape(len(effects), -1)
    solution = np.linalg.solve(terms @ terms.T + _DAMPING, terms @ -seen[_INNER].ravel())
    return np.asarray(solution[:4].reshape(2, 2), np.float64)


def _correlation(first: Floats, second: Floats, weights: Floats | NDArray[np.bool_]) -> float:
    lengths = np.vdot(first * weights, first) * np.vdot(second * weights, second)
    return float(np.vdot(first * weights, second) / np.sqrt(lengths + 1e-3))


def _marks(detail: Floats) -> int:
    """How many separate light or dark marks there are. An outline alone makes one of each."""
    return sum(ndimage.label(sign * detail > 1, np.ones((3, 3)))[1] for sign in (1, -1))
