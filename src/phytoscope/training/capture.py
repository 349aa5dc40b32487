"""A training step replayed as one CUDA graph, since at these sizes a GPU otherwise waits for Python."""

from collections.abc import Callable

import torch
from torch import Tensor

Batch = dict[str, Tensor]
EAGER_STEPS = 3  # real steps, in which the optimizer's state and the libraries' workspaces come to exist


class CapturedStep:
    """Calls `step` on a batch whose tensors are the same objects every time."""

    def __init__(self, step: Callable[[Batch], Tensor]) -> None:
        self._step = step
        self._calls = 0
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, batch: Batch) -> Tensor:
        self._calls += 1
        if self._calls <= EAGER_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._losses = self._step(batch)
            torch.cuda.current_stream().wait_stream(self._stream)
            return self._losses
        if self._calls == EAGER_STEPS + 1:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._losses = self._step(batch)
        self._graph.replay()
        return self._losses
