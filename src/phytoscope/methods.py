"""A model of the user's own: `conf/KIND/NAME.py` in a workspace, which defines `Model`."""

import hashlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from phytoscope.errors import UserError


def method_file(kind: str, name: str) -> Path:
    return Path("conf", kind, f"{name if name.isidentifier() else '?'}.py")


def source_hash(source: bytes) -> str:
    return hashlib.sha256(source.replace(b"\r", b"")).hexdigest()


def own_model(kind: str, name: str, sha256: str) -> Any:
    """Code never travels in a saved model, where loading a stranger's would run it. Its hash does."""
    path = method_file(kind, name)
    source = path.read_bytes() if path.is_file() else b""
    if source_hash(source) != sha256:
        raise UserError(
            f"This {kind} was built by {path}, which is missing here or has changed. Use it in its workspace, at the "
            "commit that trained it; `phytoscope export` there makes a copy that runs anywhere."
        )
    module = sys.modules[f"own_{kind}"] = ModuleType(f"own_{kind}")
    exec(compile(source, path, "exec"), vars(module))
    if not hasattr(module, "Model"):
        raise UserError(f"{path} defines no class Model. See the manual's example of a model of your own.")
    return module.Model
