"""From plant photos to a disease detector and classifier whose score can be trusted."""

import os
from pathlib import Path

# Both libraries report usage unless told otherwise before they load.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Arrow's own allocator reserves a gigabyte, which counts against a limit on memory.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
# Huge pages speed up training on a CPU. PyTorch would warn of a kernel that has none.
if Path("/sys/kernel/mm/transparent_hugepage").exists():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
