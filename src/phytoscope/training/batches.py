"""Batches and randomness as functions of the step number alone."""

import numpy as np
import torch
from torch import Tensor

from phytoscope.training.capture import Batch
from phytoscope.training.hardware import place


def seed_torch(device: torch.device, *keys: int) -> None:
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


class Batches:
    """Every batch is full: an epoch's last one is topped up from its first."""

    def __init__(self, examples: Batch, rows: Tensor, size: int, seed: int, device: torch.device) -> None:
        self.per_epoch = -(-len(rows) // size)
        self._examples = {name: place(data, device) for name, data in examples.items()}
        self._rows, self._size, self._seed = rows, size, seed
        self._batch = {name: data.new_empty((size, *data.shape[1:]), device=device) for name, data in examples.items()}
        self._epoch = -1

    def __getitem__(self, step: int) -> Batch:
        """The same tensors each time, refilled, as a captured step needs."""
        epoch, position = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            shuffled = np.random.default_rng([self._seed, epoch]).permutation(self._rows.numpy())
            order = torch.from_numpy(np.resize(shuffled, (self.per_epoch, self._size)))
            self._epoch, self._orders = (
                epoch,
                {data.device: order.to(data.device) for data in self._examples.values()},
            )
        for name, data in self._examples.items():
            rows, out = self._orders[data.device][position], self._batch[name]
            if data.device == out.device:
                torch.index_select(data, 0, rows, out=out)
            else:
                out.copy_(data[rows].pin_memory(), non_blocking=True)
        return self._batch
