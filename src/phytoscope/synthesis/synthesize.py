"""Drawing synthetic images. Generators see training photos only, and never the fold that they serve."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from torchvision.utils import save_image

from phytoscope.canvas import Canvas
from phytoscope.outputs import write_json
from phytoscope.resolved import Resolved
from phytoscope.store import TRAIN, Collection, Pixels
from phytoscope.synthesis.dcgan import Dcgan, Generator
from phytoscope.synthesis.quality import copies_and_variety, kernel_distance, verdict
from phytoscope.synthesis.settings import SynthesisSettings
from phytoscope.training.batches import Batches, seed_torch
from phytoscope.training.capture import Batch
from phytoscope.training.hardware import Hardware
from phytoscope.training.images import NO_FOLD, as_float, decode_labelled
from phytoscope.training.loop import Curve, Objective, Plan, fit
from phytoscope.training.optimizers import build_optimizer
from phytoscope.training.saving import write_tensors
from phytoscope.training.session import training_session

SHOWN_PER_CLASS = 12


def train_generator(
    examples: Batch, rows: Tensor, classes: int, settings: SynthesisSettings, seed: int, hardware: Hardware, name: str
) -> tuple[Generator, Curve]:
    seed_torch(hardware.device, seed)
    gan = Dcgan(classes, settings.image_size).to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    objectives = [
        Objective(losses, build_optimizer(((weight, 1) for weight in network.parameters()), settings))
        for losses, network in (
            (gan.discriminator_losses, gan.discriminator),
            (gan.generator_losses, gan.generator),
        )
    ]
    batches = Batches(examples, rows, settings.batch_size, seed, hardware)
    steps = max(settings.epochs * batches.per_epoch, settings.min_steps)
    return gan.generator, fit(
        gan, objectives, batches, Plan("synthesis", settings, hardware, seed, steps, checkpoint=name)
    )


@torch.no_grad()
def draw(generator: Generator, labels: Tensor, device: torch.device) -> Tensor:
    """Bytes of shape (images, side, side, 3)."""
    drawn = (generator(some.to(device)).permute(0, 2, 3, 1) for some in labels.split(128))
    return torch.cat([((images + 1) * 127.5).round().byte().cpu() for images in drawn])


def _write(sets: list[Batch], generator: Generator, figures: dict[str, float], out: Path, metrics: Path) -> None:
    fake, classes = sets[-1]["images"], len(sets[-1]["labels"].unique())
    print(f"Drew {len(fake)} images: {verdict(figures)}.")
    write_tensors(out / "images.safetensors", {name: torch.cat([each[name] for each in sets]) for name in sets[0]})
    write_tensors(out / "generator.safetensors", generator.state_dict())
    shown = fake.unflatten(0, (classes, -1))[:, :SHOWN_PER_CLASS]
    save_image(as_float(shown.flatten(0, 1)), out / "samples.png", nrow=shown.shape[1], pad_value=1)
    rounded = {name: round(value, 5) for name, value in figures.items()}
    write_json(metrics, {**rounded, "images": len(fake), "verdict": verdict(figures)})


def synthesize(
    resolved: Resolved, settings: SynthesisSettings, pixels: Pixels, manifest: Collection, out: Path, metrics: Path
) -> Curve:
    canvas, classes = Canvas(settings.image_size, settings.image_size), manifest.classes
    with training_session("synthesis", resolved, settings, manifest) as hardware:
        images, labels, folds = decode_labelled(pixels, manifest.part(TRAIN), classes, canvas, hardware.workers)
        examples, sets = {"images": images, "labels": labels}, []
        for fold in [*folds[folds != NO_FOLD].unique().tolist(), NO_FOLD]:
            rows = ((folds != fold) | (fold == NO_FOLD)).nonzero()[:, 0]
            generator, curve = train_generator(
                examples, rows, len(classes), settings, resolved.seed, hardware, f"fold {fold}"
            )
            wanted = labels[rows].unique().repeat_interleave(settings.per_class)
            fake = draw(generator, wanted, hardware.device)
            sets.append({"images": fake, "labels": wanted, "folds": torch.full_like(wanted, fold)})
        if hardware.rank == 0:
            figures = copies_and_variety(images, labels, fake, wanted)
            if settings.judge:
                figures["kid"] = kernel_distance(images, fake, settings.judge, replace(hardware, processes=1))
            _write(sets, generator, figures, out, metrics)
    return curve
