"""Serve a page and a JSON endpoint that diagnose photos."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from phytoscope.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", metavar="MODELS", type=Path, help="models, one model in it, or an exported folder")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: this computer only)")
    parser.add_argument("--port", type=int, default=8000)


def run(arguments: argparse.Namespace) -> int:
    if not all(map(find_spec, ("fastapi", "uvicorn", "python_multipart"))):
        raise UserError("The server needs the `serve` extra. Install it: pip install fastapi uvicorn python-multipart")
    import uvicorn

    from phytoscope.inference.predictor import Predictor
    from phytoscope.web.app import build_app

    uvicorn.run(build_app(Predictor(arguments.models)), host=arguments.host, port=arguments.port, access_log=False)
    return 0
