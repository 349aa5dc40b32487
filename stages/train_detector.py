from pathlib import Path

from phytoscope.detection.train import train_detector
from phytoscope.resolved import stage

with stage() as resolved:
    train_detector(
        resolved,
        Path("build/store/pixels.arrow"),
        Path("build/splits/detector.parquet"),
        Path("build/trained/detector"),
        Path("plots/detector/curve.json"),
    )
