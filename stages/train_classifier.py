from pathlib import Path

from phytoscope.classification.settings import ClassifierSettings
from phytoscope.outputs import skip, write_json
from phytoscope.resolved import stage
from phytoscope.store import Pixels, read_collection

OUT = Path("build/trained/classifier")

with stage() as resolved:
    settings = resolved.model("classifier", ClassifierSettings)
    manifest = read_collection(Path("build/splits/classifier.parquet"))
    curve = []
    if settings is None:
        skip("use.classifier is none.", OUT)
    elif len(manifest.classes) < 2:
        skip("A classifier needs two classes or more.", OUT)
    else:
        from phytoscope.classification.train import train_and_save  # torch, which a skipped stage need not wait for

        curve = train_and_save(
            resolved, settings, Pixels(Path("build/store/pixels.arrow")), manifest, Path("build/synthetic"), OUT
        )
    write_json(Path("plots/classifier/curve.json"), curve)
