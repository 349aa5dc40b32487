"""A peer's job, its photos, and its clock."""

import json
import sys
import time
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image

job = SimpleNamespace(**json.loads(sys.argv[1]))
torch.set_num_threads(job.threads)
on_gpu = getattr(job, "device", "cpu") == "cuda"
bf16 = on_gpu or torch.cpu._is_avx512_bf16_supported()
workers = min(16, job.threads) if on_gpu else 0  # on a CPU they would take cores from the network
torch.backends.cudnn.benchmark = True


def training_photos() -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Decoded once, with YOLO's rows of class, centre and size."""
    photos = []
    for path in sorted(Path(job.folder, "images/train").iterdir()):
        image = np.array(Image.open(path).resize((job.side, job.side)))
        rows = np.loadtxt(Path(job.folder, "labels/train", f"{path.stem}.txt"), np.float32, ndmin=2)
        photos.append((torch.from_numpy(image).permute(2, 0, 1), torch.from_numpy(rows)))
    return photos


def now() -> float:
    if on_gpu:
        torch.cuda.synchronize()
    return time.perf_counter()


def report(marks: list[float], photos: int, precision: str = "bf16" if bf16 else "fp32") -> None:
    """`marks` are the start and end of each epoch in turn."""
    epochs = [end - start for start, end in pairwise(marks)][::2]
    print("\n" + json.dumps({"epochs": epochs, "photos": photos, "precision": precision}))
