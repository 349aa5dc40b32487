"""The pipeline's stages, each run as `python -m stages.NAME`."""

import atexit
import gc
import os
import sys
from pathlib import Path

# A queued experiment runs in a copy of the checkout, and must import that copy's code and not the installed one.
sys.path.insert(0, str(Path(__file__).parents[1] / "src"))

# Importing torch makes millions of lasting objects, which the collector would walk again and again, and at exit.
gc.set_threshold(200_000)
atexit.register(gc.freeze)

if "DVC_STAGE" in os.environ:
    from phytoscope.tether import exit_with_parent

    exit_with_parent("-m stages.")
