"""Training and prediction beside the peers: the same photos, size, batch and threads, from random weights."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.harness import RATE, Bench, Case, Figure, last_json, python, seconds
from benchmarks.leaves import draw_folder, draw_large, draw_small
from phytoscope.sources.demo import write_demo

RESNET = {"detector.trunk": "resnet18", "detector.pretrained": False, "use.classifier": "none"}
TWO_STAGE = {"detector.proposals": 300, "detector.roi_samples": 64, "detector.crop_size": 14}
PREDICTED_SIDE = 256


def _train(bench: Bench, name: str, kind: str, photos: int, settings: dict[str, object]) -> tuple[Path, dict[str, Any]]:
    """`photos` train, and the first epoch warms up."""
    drawn = bench.once(f"demo {photos}.zip", lambda path: write_demo(path, photos + 8))
    length = {f"{kind}.epochs": 1 + bench.repeats, f"{kind}.min_steps": 0, "runtime.checkpoint_seconds": 1e6}
    folder = bench.workspace(name, drawn, settings | length | {"split.test": 0.0001, "split.validation": 0.0001})
    python(folder, "dvc", "repro", "dcgan-synthesize" if kind == "classifier" else "split")
    python(folder, "phytoscope", "convert", ".", "yolo", "--to", "yolo")
    stage = "dcgan_synthesize" if kind == "synthesis" else f"train_{kind}"
    return folder, last_json(python(folder, "benchmarks.timed_stage", stage))


def _rates(ours: dict[str, Any], peer: dict[str, Any]) -> Iterator[Figure]:
    rates = [side["photos"] / median(side["epochs"][1:]) for side in (ours, peer)]
    warm_up = [side["epochs"][0] - median(side["epochs"][1:]) for side in (ours, peer)]
    note = f"{ours['precision']} and {peer['precision']}; warm-up {warm_up[0]:+.1f} s and {warm_up[1]:+.1f} s"
    yield Figure(*rates, note=note)


def _train_detector(bench: Bench, device: str, architecture: str, side: int) -> tuple[dict[str, Any], dict[str, Any]]:
    heavy = architecture in ("faster_rcnn", "rfcn")
    batch, steps = (8, 2) if heavy else (32 if side <= 256 else 16, 2)
    if device == "cuda":
        batch, steps = (64 if heavy else 256 if side <= 256 else 128), 20
    settings = RESNET | {"use.detector": architecture, "detector.image_size": side, "detector.batch_size": batch}
    settings |= {"runtime.device": device} | (TWO_STAGE if heavy else {})
    folder, ours = _train(bench, f"{architecture} {side} {device}", "detector", batch * steps, settings)
    return ours, {
        "folder": folder / "yolo",
        "side": side,
        "batch": batch,
        "epochs": 1 + bench.repeats,
        "device": device,
    }


def dense(bench: Bench, device: str, side: int) -> Iterator[Figure]:
    ours, job = _train_detector(bench, device, "dense", side)
    return _rates(ours, last_json(bench.peer("with_ultralytics", task="train", **job)))


def anchored(bench: Bench, device: str, architecture: str) -> Iterator[Figure]:
    ours, job = _train_detector(bench, device, architecture, 256)
    network = "ssd" if architecture == "ssd" else "faster_rcnn"
    return _rates(ours, last_json(bench.peer("with_torchvision", network=network, **job)))


def apple_paper(bench: Bench, device: str, network: str) -> Iterator[Figure]:
    kind, batch = ("classifier", 55) if network == "dcnn32" else ("synthesis", 16)
    settings = {"use.detector": "none", f"use.{kind}": network, "synthesis.per_class": 2}
    photos = 880 if device == "cpu" else 8800
    folder, ours = _train(bench, f"{network} {device}", kind, photos, settings | {"runtime.device": device})
    job = {"folder": folder / "yolo", "side": 32, "batch": batch, "epochs": 1 + bench.repeats, "device": device}
    return _rates(ours, last_json(bench.peer("with_lightning", network=network, **job)))


def predict(bench: Bench, device: str) -> Iterator[Figure]:
    """Whole commands. Each side runs its network both exported and on PyTorch, and the quicker counts."""
    settings = RESNET | {"detector.image_size": PREDICTED_SIDE, "detector.epochs": 1, "detector.min_steps": 0}
    drawn = bench.once("demo.zip", lambda path: write_demo(path, 40))
    folder = bench.workspace("predicting", drawn, settings)
    python(folder, "dvc", "repro", "validate@detector")
    exported = bench.once("exported", lambda out: python(folder, "phytoscope", "export", "models", out))
    theirs = bench.once(
        "yolo.pt", lambda out: bench.peer("with_ultralytics", task="export", model=out, side=PREDICTED_SIDE)
    )
    count, hidden = 300 if device == "cpu" else 5000, {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}
    small = bench.once(f"flat {count}", lambda out: draw_folder(out, draw_small, count, flat=True))
    large = bench.once("flat large", lambda out: draw_folder(out, draw_large, 60, flat=True))

    def quicker(commands: list[Any]) -> float:
        return bench.median_seconds(min(commands, key=seconds))

    for part, photos in {
        "one photo": large / "0.jpg",
        f"{count} photos of 256 px": small,
        "60 of 12 megapixels": large,
    }.items():
        ours = [
            partial(python, folder, "phytoscope", "predict", each, photos, **hidden) for each in (exported, "models")
        ]
        job = {"task": "predict", "photos": photos, "side": PREDICTED_SIDE, "device": device}
        peer = [
            partial(bench.peer, "with_ultralytics", model=theirs.with_suffix(each), **job) for each in (".onnx", ".pt")
        ]
        yield Figure(quicker(ours), quicker(peer), part, "fp32 and " + ("fp32" if device == "cpu" else "fp16"))


CASES = [
    Case(f"{name}, {'CPU' if device == 'cpu' else 'GPU'}", unit, measure, target, device)
    for name, unit, measure, targets in (
        ("dense training at 256 px", RATE, partial(dense, side=256), (1.5, 3)),
        ("dense training at 416 px", RATE, partial(dense, side=416), (1.5, 3)),
        ("SSD training", RATE, partial(anchored, architecture="ssd"), (1.5, 5)),
        ("Faster R-CNN training", RATE, partial(anchored, architecture="faster_rcnn"), (1.5, 3)),
        ("R-FCN training", RATE, partial(anchored, architecture="rfcn"), (1.5, 3)),
        ("DCNN-32 training", RATE, partial(apple_paper, network="dcnn32"), (1.5, 5)),
        ("DCGAN training", RATE, partial(apple_paper, network="dcgan"), (1.5, 5)),
        ("predict", "s", predict, (2, 2)),
    )
    for device, target in zip(("cpu", "cuda"), targets, strict=True)
]
