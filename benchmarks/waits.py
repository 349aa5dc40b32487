"""Everything else that people wait for, small and at ten times the size, on drawn photos of 38 classes."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import psutil

from benchmarks.drawn import write_lesions
from benchmarks.harness import Bench, Case, Figure, free_port, python, seconds
from benchmarks.leaves import draw_folder, draw_large, draw_small
from phytoscope.classification.descriptors import describe
from phytoscope.metrics.detection import score_detections
from phytoscope.metrics.matching import Found, Truths
from phytoscope.sources.demo import draw_photo, write_demo
from phytoscope.workspace import write_params

SIZES = 380, 3800
TRIALS = 12
BOTH = ("detector", "classifier")
# Networks so small that the rest of each stage is what shows.
TINY = {
    f"{kind}.{key}": value
    for kind in BOTH
    for key, value in {
        "trunk": "test_resnet",
        "pretrained": False,
        "image_size": 32,
        "epochs": 1,
        "min_steps": 0,
    }.items()
}
STAGES = (
    *("configure", "download", "annotate_convert", "split", "dcgan_synthesize", "train_detector", "train_classifier"),
    *(f"{stage} {kind}" for stage in ("validate", "evaluate") for kind in BOTH),
    "report",
)


def _photos(bench: Bench, count: int) -> Path:
    return bench.once(f"photos {count}", lambda out: draw_folder(out, draw_small, count))


def _crowded(bench: Bench) -> Path:
    """Of four shapes and 3 megapixels, with about 40 boxes each. The classifier learns from the boxes."""
    shapes = (2000, 1500), (1500, 2000), (2400, 1200), (1700, 1700)
    return bench.once("crowded", lambda out: write_lesions(out, SIZES[0], shapes, (60, 120)))


def commands(bench: Bench, _: str, name: str, draw: Callable[[Bench], Path]) -> Iterator[Figure]:
    """Long ones run once."""
    photos = draw(bench)
    yield Figure(seconds(partial(python, bench.scratch, "phytoscope", "inspect", photos)), part="inspect")
    yield Figure(seconds(partial(bench.workspace, f"w {name}", photos, TINY)), part="init")
    folder = bench.workspace(f"w {name}", photos, TINY)
    for stage in STAGES:
        module, *kind = stage.split()
        yield Figure(seconds(partial(python, folder, f"stages.{module}", *kind)), part=stage)
    python(folder, "dvc", "commit", "--force")
    yield Figure(bench.median_seconds(partial(python, folder, "dvc", "repro")), part="no-op dvc repro")
    python(folder, "dvc", "exp", "run", "-S", "split.folds=5", "dcgan-synthesize")
    yield Figure(seconds(partial(python, folder, "stages.train_classifier")), part="five folds")


def answers(bench: Bench, _: str) -> Iterator[Figure]:
    """Of commands that have little to do."""
    yield Figure(bench.median_seconds(partial(python, bench.scratch, "phytoscope", "--help")), part="--help")
    folder = bench.workspace("mistyped", _photos(bench, SIZES[0]), TINY)
    refused = partial(python, folder, "dvc", expected_error="Did you mean detector.epochs")
    yield Figure(
        seconds(partial(refused, "exp", "run", "-S", "++detector.epoch=1")), part="a mistyped key, dvc exp run"
    )
    write_params(folder / "params.yaml", folder / "params.yaml", {"detector.epoch": 1})
    yield Figure(bench.median_seconds(partial(refused, "repro")), part="a mistyped key, dvc repro")


def sweep(bench: Bench, _: str) -> Iterator[Figure]:
    folder = bench.workspace("sweep", _photos(bench, SIZES[0]), TINY)
    python(folder, "dvc", "repro", "dcgan-synthesize")
    stages = ("configure",), ("train_classifier",), ("validate", "classifier")
    own = bench.median_seconds(lambda: [python(folder, f"stages.{module}", *kind) for module, *kind in stages])
    whole = seconds(partial(python, folder, "phytoscope", "sweep", "classifier", f"--trials={TRIALS}"))
    yield Figure(whole / TRIALS - own, part=f"added to each of {TRIALS} trials", note=f"its stages take {own:.1f} s")


def mean_average_precision(bench: Bench, _: str) -> Iterator[Figure]:
    """With its 1,000 resamples. Each photo has 100 detections."""
    for photos, boxes, classes in ((500, 4, 38), (5000, 4, 38), (500, 40, 200), (5000, 40, 200), (5000, 40, 3)):
        random, count = np.random.default_rng(0), photos * boxes
        corners, no = np.tile(random.uniform(0, 900, (count, 2)), 2) + np.array([0, 0, 60, 60]), np.zeros(count, bool)
        truths = Truths(np.arange(count) // boxes, random.integers(classes, size=count), corners, no, no)
        near = random.integers(count, size=100 * photos)
        labels = np.where(random.random(len(near)) < 0.3, truths.label[near], random.integers(classes, size=len(near)))
        found = Found(
            truths.photo[near], labels, corners[near] + random.normal(0, 5, (len(near), 4)), random.random(len(near))
        )
        took = seconds(partial(score_detections, found, truths, np.arange(photos), classes))
        yield Figure(took, part=f"{photos} photos, {boxes} boxes each, {classes} classes")


def descriptors(bench: Bench, _: str) -> Iterator[Figure]:
    for count in (10, 100):
        photos = [np.asarray(draw_photo("rust", number)[0].resize((128, 128))) for number in range(count)]
        for names in (["isadh", "glcm"], ["gch", "lbp"], ["ccv", "clbp", "zernike"], ["hsv", "clbp"]):
            describe(photos[0], names)
            yield Figure(
                sum(seconds(partial(describe, photo, names)) for photo in photos), part=f"{'+'.join(names)}, {count}"
            )


def default_models(bench: Bench, _: str) -> Iterator[Figure]:
    """Exported `quick` models at the sizes that they take on PlantVillage, from the command line and the server."""
    sizes = {"detector.image_size": 140, "classifier.image_size": 168, "classifier.views": 1}
    length = {key: value for key, value in TINY.items() if key.endswith(("epochs", "min_steps"))}
    folder = bench.workspace("default", bench.once("demo.zip", lambda path: write_demo(path, 40)), sizes | length)
    python(folder, "dvc", "repro", "validate")
    python(folder, "phytoscope", "export", "models", "exported")
    photos = {"256 px": _photos(bench, SIZES[0]) / "class 0/0.jpg"}
    photos["12 megapixels"] = bench.once("large", lambda out: draw_folder(out, draw_large, 2, flat=True)) / "1.jpg"
    for size, photo in photos.items():
        took = bench.median_seconds(partial(python, folder, "phytoscope", "predict", "exported", photo))
        yield Figure(took, part=f"cold predict, {size}")

    port = free_port()
    server = psutil.Popen([sys.executable, "-m", "phytoscope", "serve", "exported", f"--port={port}"], cwd=folder)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
            while server.poll() is None and not any(each.laddr.port == port for each in server.net_connections()):
                time.sleep(0.1)
            for size, photo in photos.items():
                ask = partial(client.post, "/predict", content=photo.read_bytes())
                yield Figure(
                    median(seconds(lambda ask=ask: ask().raise_for_status()) for _ in range(15)), part=f"server, {size}"
                )
            yield _under_load(client, server, photos["256 px"].read_bytes())
    finally:
        server.terminate()
        server.wait()


def _under_load(client: httpx.Client, server: psutil.Process, photo: bytes) -> Figure:
    right, memory = client.post("/predict", content=photo).json(), []

    def ask(number: int) -> None:
        bad = number % 10 == 0
        answer = client.post("/predict", content=photo[:500] if bad else photo)
        if answer.status_code != 400 if bad else answer.json() != right:
            raise SystemExit(f"Request {number} got {answer.status_code}: {answer.text}")
        memory.append(server.memory_info().rss / 1e6)

    with ThreadPoolExecutor(8) as clients:
        took = seconds(lambda: list(clients.map(ask, range(1000))))
    note = f"{memory[100]:.0f} MB after 100, and {memory[-1]:.0f} MB after all"
    return Figure(took, part="1,000 requests from 8 clients, a tenth of them bad", note=note)


def whole_pipeline(bench: Bench, _: str) -> Iterator[Figure]:
    own = {"trunk": "resnet18.a1_in1k", "image_size": 256, "epochs": 10, "min_steps": 0, "batch_size": 256}
    settings = {"use.budget": "full", **{f"{kind}.{key}": value for kind in BOTH for key, value in own.items()}}
    photos = _photos(bench, 54_000)
    yield Figure(seconds(lambda: python(bench.workspace("whole", photos, settings), "dvc", "repro")))


FOLDERS = {**{f"{count} photos": partial(_photos, count=count) for count in SIZES}, "crowded": _crowded}
CASES = [
    *(Case(f"stages, {name}", "s", partial(commands, name=name, draw=draw)) for name, draw in FOLDERS.items()),
    Case("answers", "s", answers),
    Case("sweep", "s", sweep),
    Case("mAP", "s", mean_average_precision),
    Case("SVM descriptors", "s", descriptors),
    Case("default models", "s", default_models),
    Case("54,000 photos from folder to report, GPU", "s", whole_pipeline, 240, "cuda"),
]
