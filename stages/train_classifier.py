from pathlib import Path

from phytoscope.classification.train import train_classifier
from phytoscope.resolved import stage

with stage() as resolved:
    train_classifier(
        resolved,
        Path("build/store/pixels.arrow"),
        Path("build/splits/classifier.parquet"),
        Path("build/synthetic"),
        Path("build/trained/classifier"),
        Path("plots/classifier/curve.json"),
    )
