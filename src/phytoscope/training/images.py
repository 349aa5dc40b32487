"""Photos decoded once, and a frozen trunk's features computed once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import torch
from torch import Tensor

from phytoscope.canvas import Canvas, cut_out, labelled_regions
from phytoscope.progress import progress
from phytoscope.store import Corners, Photo, Pixels, numbered
from phytoscope.training.hardware import Hardware
from phytoscope.training.memory import allocate

NO_FOLD = -1


def decode_regions(
    pixels: Pixels,
    photos: Sequence[Photo],
    regions: Sequence[Sequence[Corners]],
    canvas: Canvas,
    workers: int,
) -> Tensor:
    """Each photo's regions in order, as bytes of shape (regions, height, width, 3)."""
    starts = [0, *accumulate(map(len, regions))]
    images = allocate((starts[-1], canvas.height, canvas.width, 3), torch.uint8)
    rows = images.numpy()

    def fill(index: int) -> None:
        photo = photos[index]
        if not regions[index]:
            return
        for row, image in enumerate(cut_out(pixels[photo.key], photo.file, canvas, regions[index]), starts[index]):
            rows[row] = image

    with ThreadPoolExecutor(workers) as pool:
        list(progress(pool.map(fill, range(len(photos))), "Decoding", "photo", len(photos)))
    return images


def decode_labelled(
    pixels: Pixels, photos: Sequence[Photo], classes: list[str], canvas: Canvas, workers: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Images, class ids and folds of each labelled photo or crop."""
    labelled = [labelled_regions(photo) for photo in photos]
    images = decode_regions(pixels, photos, [[region for _, region in each] for each in labelled], canvas, workers)
    ids = numbered(classes)
    labels = [ids[label] for each in labelled for label, _ in each]
    folds = [
        NO_FOLD if photo.fold is None else photo.fold
        for photo, each in zip(photos, labelled, strict=True)
        for _ in each
    ]
    return images, torch.tensor(labels, dtype=torch.long), torch.tensor(folds, dtype=torch.long)


def as_float(images: Tensor) -> Tensor:
    """Bytes of shape (photos, height, width, 3) as (photos, 3, height, width) in 0..1, channels last."""
    return images.permute(0, 3, 1, 2) / 255


def pass_size(images: Tensor, device: torch.device) -> int:
    """Photos per forward pass: enough to fill a GPU, few enough for a CPU's cache."""
    if images.dim() < 4:
        return 4096
    return max(1, (8_000_000 if device.type == "cuda" else 250_000) // (images.shape[1] * images.shape[2]))


@torch.no_grad()
def compute_once(
    function: Callable[[Tensor], Sequence[Tensor]],
    inputs: Tensor,
    hardware: Hardware,
    action: str,
    rows: Tensor | None = None,
    resumes: bool = False,
) -> list[Tensor]:
    """`function` of every input, or of `rows`, gathered on the host. Each is computed by just one process."""
    chosen = torch.arange(len(inputs)) if rows is None else rows
    device, size = hardware.device, pass_size(inputs, hardware.device)
    checkpoints = hardware.checkpoints if resumes and device.type != "cuda" else None  # a GPU outruns the disk
    outputs: list[Tensor] = []
    done = saved = 0
    with progress(range(len(chosen)), action, "photo") as bar, hardware.autocast():
        while done < len(chosen):
            if checkpoints and done == saved and (part := checkpoints.load(f"{action} {saved}", device)):
                parts, saved = [part], saved + len(part[0])
            else:
                own = chosen[done + hardware.rank * size :][:size]
                parts = hardware.gather([each.cpu() for each in function(inputs[own].to(device))] if len(own) else [])
            for results in filter(None, parts):
                outputs = outputs or [allocate((len(chosen), *result.shape[1:]), result.dtype) for result in results]
                for output, result in zip(outputs, results, strict=True):
                    output[done : done + len(result)] = result
                done += len(results[0])
                bar.update(len(results[0]))
            if checkpoints and done > saved and checkpoints.due:
                checkpoints.save(f"{action} {saved}", [output[saved:done].clone() for output in outputs], device)
                saved = done
    return outputs
