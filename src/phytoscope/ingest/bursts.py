"""Photos that one camera took seconds apart, which show the same plant."""

from collections import Counter
from itertools import pairwise

from phytoscope.exif import Shot

MOST_IN_A_SECOND = 60  # more come from a clock that stands still


def find_bursts(shots: dict[str, Shot], seconds: float) -> list[list[str]]:
    """Keys of the photos in each run of two or more."""
    timed = [(shot.camera, shot.taken, key) for key, shot in shots.items() if shot.camera and shot.taken]
    at_once = Counter(shot[:2] for shot in timed)
    ordered = sorted(shot for shot in timed if seconds and at_once[shot[:2]] <= MOST_IN_A_SECOND)
    bursts: list[list[str]] = []
    for (camera, taken, key), (next_camera, next_taken, next_key) in pairwise(ordered):
        if camera == next_camera and (next_taken - taken).total_seconds() <= seconds:
            if not bursts or bursts[-1][-1] != key:
                bursts.append([key])
            bursts[-1].append(next_key)
    return bursts
