"""Runs a real training stage, and prints how long each epoch took: python -m benchmarks.timed_stage STAGE"""

import json
import runpy
import sys
import time
from itertools import pairwise

import torch

import stages  # noqa: F401  (its start-up settings apply to the imports below)
from phytoscope.training.loop import Loop

marks, facts, training_step = [], {}, Loop.training_step


def timed_step(loop: Loop, step: int) -> None:
    if not step:
        marks.append(time.perf_counter())
    training_step(loop, step)
    if (step + 1) % loop.batches.per_epoch == 0:
        if loop.device.type == "cuda":
            torch.cuda.synchronize()
        marks.append(time.perf_counter())
        photos = loop.batches.per_epoch * loop.plan.settings.batch_size
        facts.update(photos=photos, precision="bf16" if loop.plan.hardware.bf16 else "fp32")


Loop.training_step = timed_step
runpy.run_module(f"stages.{sys.argv[1]}")
print(json.dumps({"epochs": [end - start for start, end in pairwise(marks)], **facts}))
