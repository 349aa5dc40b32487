"""Ending with the process that started this one, since kill -9 leaves a child running and writing."""

import os
import runpy
import threading
import time
from contextlib import suppress

import psutil


def exit_with_parent(launchers: str) -> None:
    """Shells and launchers in between are told by having `launchers` in their command line."""
    try:
        parent = next(each for each in psutil.Process().parents() if launchers not in " ".join(each.cmdline()))
    except (StopIteration, psutil.Error):  # started by the system, which outlives it
        return

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":  # DVC, for as long as its caller lives
    exit_with_parent("phytoscope.tether")
    runpy.run_module("dvc", run_name="__main__")
