"""Where the pipeline's own files are: inside the installed package, or at the top of a checkout."""

from pathlib import Path

_PACKAGED = Path(__file__).parent / "pipeline"
TEMPLATE = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2]
CATALOGUE = Path("data/catalogue.yaml")
