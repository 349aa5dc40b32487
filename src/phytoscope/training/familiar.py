"""How far a photo is from the training photos, in a model's own features."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

REMEMBERED = 512


def evenly(rows: Tensor) -> Tensor:
    """Up to REMEMBERED of the rows, evenly spaced. Photos are in file order, so every class has its share."""
    return rows[torch.linspace(0, len(rows) - 1, min(len(rows), REMEMBERED)).round().long()]


class Familiar(nn.Module):
    centre: Tensor
    examples: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("examples", torch.zeros(REMEMBERED, channels))

    def remember(self, embeddings: Tensor) -> None:
        embeddings = embeddings.float()
        self.centre.copy_(embeddings.mean(0))
        self.examples.copy_(F.normalize(embeddings - embeddings.mean(0))[torch.arange(REMEMBERED) % len(embeddings)])

    def forward(self, embeddings: Tensor) -> Tensor:
        """Strangeness: the cosine distance to the nearest remembered photo."""
        return 1 - (F.normalize(embeddings - self.centre) @ self.examples.T).amax(1)
