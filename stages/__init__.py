"""The pipeline's stages, each run as `python -m stages.NAME`."""

import sys
from pathlib import Path

# A queued experiment runs in a copy of the checkout, and must import that copy's code and not the installed one.
sys.path.insert(0, str(Path(__file__).parents[1] / "src"))
