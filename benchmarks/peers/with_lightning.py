"""The apple paper's DCNN-32 and DCGAN in plain Lightning, channels last, with the data in memory."""

from itertools import pairwise

import pytorch_lightning as pl
import torch
from common import bf16, job, now, on_gpu, report, training_photos
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

CLASSES, marks = 4, []


class Timed(pl.LightningModule):
    def on_train_epoch_start(self) -> None:
        marks.append(now())

    on_train_epoch_end = on_train_epoch_start


class Dcnn32(Timed):
    def __init__(self) -> None:
        super().__init__()
        a, b, c, d, e = (
            nn.Sequential(nn.Conv2d(*pair, 3), nn.ReLU(True)) for pair in pairwise((3, 128, 64, 64, 32, 32))
        )
        drop, pool = nn.Dropout(0.25), nn.MaxPool2d(2)
        dense = (nn.Linear(800, 256), nn.ReLU(True), drop, nn.Linear(256, 128), nn.ReLU(True), nn.Linear(128, CLASSES))
        self.layers = nn.Sequential(a, b, drop, c, d, pool, drop, e, pool, drop, nn.Flatten(), *dense)

    def training_step(self, batch):
        return F.cross_entropy(self.layers(batch[0].contiguous(memory_format=torch.channels_last)), batch[1])

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), fused=True)


class Dcgan(Timed):
    def __init__(self) -> None:
        super().__init__()
        self.automatic_optimization, leak = False, nn.LeakyReLU(0.2)
        self.of_class = nn.Embedding(CLASSES, 100)
        self.generator = nn.Sequential(
            *(nn.Linear(200, 128 * 64, bias=False), nn.Unflatten(1, (128, 8, 8)), nn.BatchNorm2d(128), leak),
            *(nn.ConvTranspose2d(128, 128, 5, 1, 2, bias=False), nn.BatchNorm2d(128), leak),
            *(nn.ConvTranspose2d(128, 64, 5, 2, 2, 1, bias=False), nn.BatchNorm2d(64), leak),
            *(nn.ConvTranspose2d(64, 3, 5, 2, 2, 1), nn.Tanh()),
        )
        self.discriminator = nn.Sequential(
            *(nn.Conv2d(3, 64, 5, 2, 2), leak, nn.Conv2d(64, 128, 5, 2, 2), leak, nn.Dropout(0.3)),
            *(nn.Flatten(), nn.Linear(128 * 64, 1 + CLASSES)),
        )

    def verdict(self, images, labels):
        verdicts = self.discriminator(images)
        return verdicts[:, 0] + verdicts.gather(1, labels[:, None] + 1)[:, 0]

    def descend(self, optimizer, loss) -> None:
        optimizer.zero_grad()
        self.manual_backward(loss)
        optimizer.step()

    def training_step(self, batch) -> None:
        (real, labels), (of_discriminator, of_generator) = batch, self.optimizers()
        fake = self.generator(torch.cat([torch.randn(len(labels), 100, device=self.device), self.of_class(labels)], 1))
        on_real, on_fake = self.verdict(torch.cat([real * 2 - 1, fake.detach()]), labels.repeat(2)).chunk(2)
        self.descend(of_discriminator, F.softplus(-on_real).mean() + F.softplus(on_fake).mean())
        with self.toggled_optimizer(of_generator):
            self.descend(of_generator, F.softplus(-self.verdict(fake, labels)).mean())

    def configure_optimizers(self):
        groups = self.discriminator.parameters(), [*self.generator.parameters(), *self.of_class.parameters()]
        return [torch.optim.Adam(weights, 5e-4, (0.5, 0.999), fused=True) for weights in groups]


images, rows = zip(*training_photos(), strict=True)
data = TensorDataset(torch.stack(images) / 255, torch.stack([each[0, 0] for each in rows]).long())
model = (Dcnn32() if job.network == "dcnn32" else Dcgan()).to(memory_format=torch.channels_last)
precision = "bf16-mixed" if bf16 else "32-true"
trainer = pl.Trainer(accelerator=job.device, devices=1, max_epochs=job.epochs, barebones=True, precision=precision)
trainer.fit(model, DataLoader(data, job.batch, shuffle=True, pin_memory=on_gpu))
report(marks, len(data))
