"""Exported models on ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from phytoscope.inference.model import Network, Outputs, joined
from phytoscope.modelfile import EXPORTED, Card, verified


def onnx_network(folder: Path, card: Card) -> Network:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # A detector and a classifier take turns, and the idle one's threads would keep the cores busy.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(verified(folder, EXPORTED, card), options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]

    def run(images: NDArray[np.uint8]) -> Outputs:
        return joined([dict(zip(names, session.run(names, {"image": image[None]}), strict=True)) for image in images])

    return run
