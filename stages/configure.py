from pathlib import Path

from phytoscope.configuration.compose import configure
from phytoscope.resolved import plain_errors

with plain_errors():
    configure(Path())
