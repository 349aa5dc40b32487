"""Exported models on ONNX Runtime."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from phytoscope.inference.model import Network, Outputs, joined
from phytoscope.modelfile import EXPORTED, Card, verified

AT_ONCE = min(4, os.cpu_count() or 1)  # images; one small image does not keep every core busy


def onnx_network(folder: Path, card: Card) -> Network:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Waiting threads would take the cores from another image, or from the other model.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(verified(folder, EXPORTED, card), options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]

    def run_one(image: NDArray[np.uint8]) -> Outputs:
        return dict(zip(names, session.run(names, {"image": image[None]}), strict=True))

    def run(images: NDArray[np.uint8]) -> Outputs:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return joined(list(pool.map(run_one, images)))

    return run
