"""The apple paper's protocol: pool real and synthetic images, then split. Its score says little about real photos."""

from pathlib import Path
from typing import Any

import torch

from phytoscope.classification.examples import REAL, SYNTHETIC
from phytoscope.classification.settings import ClassifierSettings
from phytoscope.classification.train import prepare
from phytoscope.errors import UserError
from phytoscope.evaluation.scores import labelled, rounded
from phytoscope.outputs import skip_reason
from phytoscope.resolved import Resolved
from phytoscope.store import TEST, Pixels, read_collection
from phytoscope.training.hardware import choose_hardware
from phytoscope.training.images import compute_once, decode_labelled

TEST_SHARE = 0.3
SYNTHETIC_IMAGES = Path("build/synthetic")


def split_after_synthesis() -> dict[str, Any]:
    resolved = Resolved()
    settings = resolved.model("classifier", ClassifierSettings)
    if settings is None or not SYNTHETIC_IMAGES.exists() or skip_reason(SYNTHETIC_IMAGES):
        raise UserError(
            "This needs a classifier and synthetic images. Set use.study=dcgan_dcnn_adam and run `dvc repro`."
        )
    pixels, manifest = (
        Pixels(Path("build/store/pixels.arrow")),
        read_collection(Path("build/splits/classifier.parquet")),
    )
    hardware = choose_hardware(resolved.device, settings.precision, resolved.workers)
    learner, canvas = prepare(settings, pixels, manifest, SYNTHETIC_IMAGES, resolved.seed, hardware)
    examples = learner.examples

    pool = examples.training_rows()
    pool = pool[(examples.kinds[pool] == REAL) | (examples.kinds[pool] == SYNTHETIC)]
    pool = pool[torch.randperm(len(pool), generator=torch.Generator().manual_seed(resolved.seed))]
    mixed, training = pool.tensor_split([round(TEST_SHARE * len(pool))])
    learner.fit(training, mixed[:0])

    with torch.no_grad():
        mixed_right = learner.model.classify(learner.embeddings(mixed)).argmax(1).cpu() == examples.labels[mixed]
    images, labels, _ = decode_labelled(pixels, manifest.part(TEST), manifest.classes, canvas, hardware.workers)
    (logits,) = compute_once(lambda some: [learner.model(some)["logits"]], images, hardware, "Predicting")
    figures = {
        "mixed_test_accuracy": mixed_right,
        "mixed_test_synthetic_share": examples.kinds[mixed] == SYNTHETIC,
        "unseen_real_accuracy": logits.argmax(1) == labels,
    }
    shares = rounded({name: float(flags.double().mean()) for name, flags in figures.items()})
    return labelled(
        {**shares, "mixed_test_images": len(mixed), "unseen_real_images": len(labels)}, manifest.provenance, False
    )
