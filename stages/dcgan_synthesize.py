from pathlib import Path

from phytoscope.outputs import skip, write_json
from phytoscope.resolved import stage
from phytoscope.store import Pixels, read_collection
from phytoscope.synthesis.settings import SynthesisSettings

OUT, METRICS = Path("build/synthetic"), Path("metrics/synthesis.json")

with stage() as resolved:
    settings = resolved.model("synthesis", SynthesisSettings)
    manifest = read_collection(Path("build/splits/classifier.parquet"))
    curve = []
    if settings is None:
        skip("use.synthesis is none.", OUT, METRICS)
    elif len(manifest.classes) < 2:
        skip("There is no classifier to make images for.", OUT, METRICS)
    else:
        from phytoscope.synthesis.synthesize import synthesize  # torch, which a skipped stage need not wait for

        curve = synthesize(resolved, settings, Pixels(Path("build/store/pixels.arrow")), manifest, OUT, METRICS)
    write_json(Path("plots/synthesis/curve.json"), curve)
