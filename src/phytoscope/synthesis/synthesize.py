"""Drawing synthetic images. Generators see training photos only, and never the fold that they serve."""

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
from phytoscope.training.hardware import Hardware, choose_hardware
from phytoscope.training.images import as_float, decode_labelled
from phytoscope.training.loop import Curve, Objective, Plan, fit
from phytoscope.training.optimizers import build_optimizer
from phytoscope.training.saving import write_tensors

NO_FOLD = -1
SHOWN_PER_CLASS = 12


def train_generator(
    examples: Batch, rows: Tensor, classes: int, settings: SynthesisSettings, seed: int, hardware: Hardware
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
    batches = Batches(examples, rows, settings.batch_size, seed, hardware.device)
    steps = max(settings.epochs * batches.per_epoch, settings.min_steps)
    return gan.generator, fit(gan, objectives, batches, Plan("synthesis", settings, hardware, seed, steps))


@torch.no_grad()
def draw(generator: Generator, labels: Tensor, device: torch.device) -> Tensor:
    """Bytes of shape (images, side, side, 3)."""
    drawn = (generator(some.to(device)).permute(0, 2, 3, 1) for some in labels.split(128))
    return torch.cat([((images + 1) * 127.5).round().byte().cpu() for images in drawn])


def synthesize(
    resolved: Resolved, settings: SynthesisSettings, pixels: Pixels, manifest: Collection, out: Path, metrics: Path
) -> Curve:
    hardware = choose_hardware(resolved.device, settings.precision, resolved.workers)
    canvas = Canvas(settings.image_size, settings.image_size)
    images, labels, folds = decode_labelled(pixels, manifest.part(TRAIN), manifest.classes, canvas, hardware.workers)

    sets = []
    for fold in [*folds[folds != NO_FOLD].unique().tolist(), NO_FOLD]:
        rows = ((folds != fold) | (fold == NO_FOLD)).nonzero()[:, 0]
        examples = {"images": images, "labels": labels}
        generator, curve = train_generator(examples, rows, len(manifest.classes), settings, resolved.seed, hardware)
        wanted = labels[rows].unique().repeat_interleave(settings.per_class)
        sets.append(
            {
                "images": draw(generator, wanted, hardware.device),
                "labels": wanted,
                "folds": torch.full_like(wanted, fold),
            }
        )

    fake = sets[-1]["images"]
    figures = copies_and_variety(images, labels, fake, wanted)
    if settings.judge:
        figures["kid"] = kernel_distance(images, fake, settings.judge, hardware)
    print(f"Drew {len(fake)} images: {verdict(figures)}.")
    write_tensors(out / "images.safetensors", {name: torch.cat([each[name] for each in sets]) for name in sets[0]})
    write_tensors(out / "generator.safetensors", generator.state_dict())
    shown = fake.unflatten(0, (-1, settings.per_class))[:, :SHOWN_PER_CLASS]
    save_image(as_float(shown.flatten(0, 1)), out / "samples.png", nrow=shown.shape[1], pad_value=1)
    write_json(
        metrics,
        {
            **{name: round(value, 5) for name, value in figures.items()},
            "images": len(fake),
            "verdict": verdict(figures),
        },
    )
    return curve
