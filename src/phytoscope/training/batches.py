"""Batches and randomness as functions of the step number alone."""

import numpy as np
import torch
from torch import Tensor

from phytoscope.training.capture import Batch
from phytoscope.training.hardware import Hardware
from phytoscope.training.memory import place


def seed_torch(device: torch.device, *keys: int) -> None:
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


class Batches:
    """Every batch is full: an epoch's last one is topped up from its first. Processes share it out."""

    def __init__(self, examples: Batch, rows: Tensor, size: int, seed: int, hardware: Hardware) -> None:
        device, self._own = hardware.device, slice(hardware.rank, None, hardware.processes)
        self.per_epoch = -(-len(rows) // size)
        self._examples = {name: place(data, device) for name, data in examples.items()}
        self._rows, self._size, self._seed = rows, size, seed
        own = len(range(size)[self._own])
        self._batch = {name: data.new_empty((own, *data.shape[1:]), device=device) for name, data in examples.items()}
        self._epoch = -1

    def __getitem__(self, step: int) -> Batch:
        """The same tensors each time, refilled, as a captured step needs."""
        epoch, position = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            shuffled = np.random.default_rng([self._seed, epoch]).permutation(self._rows.numpy())
            order = torch.from_numpy(np.resize(shuffled, (self.per_epoch, self._size))[:, self._own].copy())
            self._epoch, self._orders = (
                epoch,
                {data.device: order.to(data.device) for data in self._examples.values()},
            )
        for name, data in self._examples.items():
            rows, out = self._orders[data.device][position], self._batch[name]
            if data.device == out.device:
                torch.index_select(data, 0, rows, out=out)
            else:
                out.copy_(data[rows].pin_memory() if out.is_cuda else data[rows], non_blocking=out.is_cuda)
        return self._batch
