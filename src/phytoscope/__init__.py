"""From plant photos to a disease detector and classifier whose score can be trusted."""

import os

# Both libraries report usage unless told otherwise before they load.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Arrow's own allocator reserves a gigabyte, which counts against a limit on memory.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
