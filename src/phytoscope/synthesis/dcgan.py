"""The apple paper's DCGAN: deconvolutions of 128, 64 and 3 filters against convolutions of 64 and 128, all 5×5.

Deviation: one pair of networks serves all classes, told which to draw, so that 38 classes need not 38 trainings.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from phytoscope.training.capture import Batch
from phytoscope.training.dropout import MapDropout
from phytoscope.training.images import as_float

NOISE = 100
SLOPE = 0.2


class Generator(nn.Module):
    def __init__(self, classes: int, side: int) -> None:
        super().__init__()
        self.of_class = nn.Embedding(classes, NOISE)
        self.seed = nn.Sequential(
            nn.Linear(2 * NOISE, 128 * (side // 4) ** 2, bias=False),
            nn.Unflatten(1, (side // 4, side // 4, 128)),
        )
        self.layers = nn.Sequential(
            *(nn.BatchNorm2d(128), nn.LeakyReLU(SLOPE)),
            *(nn.ConvTranspose2d(128, 128, 5, 1, 2, bias=False), nn.BatchNorm2d(128), nn.LeakyReLU(SLOPE)),
            *(nn.ConvTranspose2d(128, 64, 5, 2, 2, 1, bias=False), nn.BatchNorm2d(64), nn.LeakyReLU(SLOPE)),
            *(nn.ConvTranspose2d(64, 3, 5, 2, 2, 1), nn.Tanh()),
        )

    def forward(self, labels: Tensor) -> Tensor:
        """A fresh image of each class, (images, 3, side, side) in -1..1."""
        noise = torch.randn(len(labels), NOISE, device=labels.device)
        # A product with one-hot rows, because an embedding's own backward pass reads from the device.
        wanted = labels[:, None] == torch.arange(self.of_class.num_embeddings, device=labels.device)
        seed = self.seed(torch.cat([noise, wanted.float() @ self.of_class.weight], 1))
        images: Tensor = self.layers(seed.permute(0, 3, 1, 2))
        return images


class Discriminator(nn.Module):
    def __init__(self, classes: int, side: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 64, 5, 2, 2), nn.LeakyReLU(SLOPE)),
            *(nn.Conv2d(64, 128, 5, 2, 2), nn.LeakyReLU(SLOPE), MapDropout(0.3)),
            nn.Conv2d(128, 1 + classes, side // 4),
            nn.Flatten(),
        )

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        """The logit that each image is real: a verdict shared by all classes, plus its own class's."""
        verdicts: Tensor = self.layers(images).float()
        return verdicts[:, 0] + verdicts.gather(1, labels[:, None] + 1)[:, 0]


class Dcgan(nn.Module):
    def __init__(self, classes: int, side: int) -> None:
        super().__init__()
        self.generator, self.discriminator = Generator(classes, side), Discriminator(classes, side)
        for weight in self.parameters():  # the class starts as a whisper beside the noise, or it drowns it
            if weight.dim() > 1:
                nn.init.normal_(weight, std=0.02)

    def discriminator_losses(self, batch: Batch) -> dict[str, Tensor]:
        real, labels = as_float(batch["images"]) * 2 - 1, batch["labels"]
        real = torch.where(torch.rand_like(real[:, :1, :1, :1]) < 0.5, real, real.flip(3))
        self._fake = self.generator(labels)  # drawn once, for both objectives
        of_real, of_fake = self.discriminator(torch.cat([real, self._fake.detach()]), labels.repeat(2)).chunk(2)
        return {"discriminator": F.softplus(-of_real).mean() + F.softplus(of_fake).mean()}

    def generator_losses(self, batch: Batch) -> dict[str, Tensor]:
        self.discriminator.requires_grad_(False)  # or DDP would wait for gradients that this objective never asks for
        verdicts = self.discriminator(self._fake, batch["labels"])
        self.discriminator.requires_grad_(True)
        return {"generator": F.softplus(-verdicts).mean()}
