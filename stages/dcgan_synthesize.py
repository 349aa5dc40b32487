from pathlib import Path

from phytoscope.resolved import stage
from phytoscope.synthesis.synthesize import synthesize

with stage() as resolved:
    synthesize(
        resolved,
        Path("build/store/pixels.arrow"),
        Path("build/splits/classifier.parquet"),
        Path("build/synthetic"),
        Path("metrics/synthesis.json"),
        Path("plots/synthesis/curve.json"),
    )
