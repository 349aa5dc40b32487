from pathlib import Path

from phytoscope.detection.settings import DetectorSettings
from phytoscope.outputs import skip, write_json
from phytoscope.resolved import stage
from phytoscope.store import Pixels, read_collection

OUT = Path("build/trained/detector")

with stage() as resolved:
    settings = resolved.model("detector", DetectorSettings)
    manifest = read_collection(Path("build/splits/detector.parquet"))
    curve = []
    if settings is None:
        skip("use.detector is none.", OUT)
    elif not manifest.classes:
        skip(manifest.no_boxes_reason or "The photos have no boxes.", OUT)
    else:
        from phytoscope.detection.train import train_and_save  # torch, which a skipped stage need not wait for

        curve = train_and_save(resolved, settings, Pixels(Path("build/store/pixels.arrow")), manifest, OUT)
    write_json(Path("plots/detector/curve.json"), curve)
