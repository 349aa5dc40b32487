"""Training a classifier."""

from pathlib import Path

from phytoscope.canvas import Canvas
from phytoscope.classification.base import build_classifier
from phytoscope.classification.examples import (
    choose_canvas,
    embedded,
    real_examples,
    synthetic_examples,
    training_count,
)
from phytoscope.classification.learner import Learner
from phytoscope.classification.settings import Architecture, ClassifierSettings
from phytoscope.modelfile import HELD_OUT, file_hash
from phytoscope.outputs import skip_reason
from phytoscope.resolved import Resolved
from phytoscope.store import Collection, Pixels
from phytoscope.training.batches import seed_torch
from phytoscope.training.hardware import Hardware
from phytoscope.training.loop import Curve
from phytoscope.training.saving import save_model, write_tensors
from phytoscope.training.session import training_session
from phytoscope.training.transfer import freeze, start_from


def architecture_of(settings: ClassifierSettings) -> Architecture:
    return Architecture(**settings.model_dump(include=set(Architecture.model_fields)))


def prepare(
    settings: ClassifierSettings, pixels: Pixels, manifest: Collection, synthetic: Path, seed: int, hardware: Hardware
) -> tuple[Learner, Canvas]:
    canvas = choose_canvas(manifest, settings)
    seed_torch(hardware.device, seed)
    pretrained = settings.pretrained and not settings.start_from
    model = build_classifier(architecture_of(settings), len(manifest.classes), canvas, pretrained)
    if settings.start_from:
        start_from(model, settings.start_from, manifest.classes)
    if model.transferred:
        freeze(model.transferred, settings)
    model.to(hardware.device).eval()
    print(f"{settings.architecture}: {training_count(manifest)} real examples at {canvas.width} px.", flush=True)

    examples = real_examples(pixels, manifest, canvas, hardware.workers)
    if not skip_reason(synthetic):
        examples += synthetic_examples(synthetic / "images.safetensors", canvas)
    if model.embedding_is_fixed:
        examples = embedded(examples, model, settings, hardware)
    return Learner(model, examples, settings, seed, hardware), canvas


def train_and_save(
    resolved: Resolved, settings: ClassifierSettings, pixels: Pixels, manifest: Collection, synthetic: Path, out: Path
) -> Curve:
    drawn = [file_hash(path) for path in sorted(synthetic.iterdir())]
    with training_session("classifier", resolved, settings, manifest, drawn) as hardware:
        learner, canvas = prepare(settings, pixels, manifest, synthetic, resolved.seed, hardware)
        epoch, out_of_fold = learner.cross_validate() if any(photo.fold for photo in manifest.photos) else (None, {})
        result = learner.fit(learner.examples.training_rows(), learner.examples.held_out_rows(), epoch)
        crops = manifest.photos[0].label is None
        card = {"architecture": architecture_of(settings).model_dump(), "canvas": canvas, "crops": crops}
        held_out = result.held_out | {f"fold_{name}": value for name, value in out_of_fold.items()}
        if hardware.rank == 0:
            save_model(out, learner.model, manifest, settings, resolved.seed, kind="classifier", **card)
            write_tensors(out / HELD_OUT, held_out)
    return result.curve
