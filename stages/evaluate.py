import sys
from pathlib import Path

from phytoscope.evaluation.evaluate import evaluate
from phytoscope.resolved import stage

with stage() as resolved:
    kind = sys.argv[1]
    evaluate(
        kind,
        Path(f"models/{kind}"),
        Path("build/store/pixels.arrow"),
        Path(f"build/splits/{kind}.parquet"),
        Path(f"metrics/{kind}.json"),
        Path(f"build/predictions/{kind}.json"),
        Path(f"plots/{kind}"),
        resolved.device,
    )
