"""How far a photo is from the training photos, in a model's own features."""

import torch
from torch import Tensor, nn

REMEMBERED = 512
LEAST_SPREAD = 0.1  # of the channels' mean, or one that hardly moves in training would rule the distance


def evenly(rows: Tensor) -> Tensor:
    """Up to REMEMBERED of the rows, evenly spaced. Photos are in file order, so every class has its share."""
    return rows[torch.linspace(0, len(rows) - 1, min(len(rows), REMEMBERED)).round().long()]


class Familiar(nn.Module):
    centre: Tensor
    spread: Tensor
    examples: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("spread", torch.ones(channels))
        self.register_buffer("examples", torch.zeros(REMEMBERED, channels))

    def remember(self, embeddings: Tensor) -> None:
        embeddings = embeddings.float().to(self.centre.device)
        spread = embeddings.std(0, correction=0)
        self.centre.copy_(embeddings.mean(0))
        self.spread.copy_(spread.maximum(LEAST_SPREAD * spread.mean()) + 1e-6)
        self.examples.copy_(((embeddings - self.centre) / self.spread)[torch.arange(REMEMBERED) % len(embeddings)])

    def forward(self, embeddings: Tensor) -> Tensor:
        """Strangeness: the mean square distance to the nearest remembered photo, in each channel's own spread."""
        own = (embeddings - self.centre) / self.spread
        squares = own.square().sum(1, keepdim=True) + self.examples.square().sum(1) - 2 * own @ self.examples.T
        return squares.amin(1) / own.shape[1]
