import sys
from pathlib import Path

from phytoscope.evaluation.validate import validate
from phytoscope.resolved import stage

with stage() as resolved:
    kind = sys.argv[1]
    validate(
        Path(f"build/trained/{kind}"),
        Path("build/store/pixels.arrow"),
        Path(f"build/splits/{kind}.parquet"),
        Path(f"models/{kind}"),
        Path(f"metrics/validation/{kind}.json"),
        resolved.device,
    )
