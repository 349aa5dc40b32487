import re
import shutil
import subprocess
import sys

import httpx
import psutil
import pytest
from pipelines import drawn_photos, wait_for
from workspaces import CHECKOUT, TINY

from benchmarks.harness import free_port
from phytoscope.configuration.compose import SETTINGS
from phytoscope.inference.predictor import Predictor
from phytoscope.workspace import tool_environment


def test_every_setting_is_documented():
    manual = "".join((CHECKOUT / "docs" / name).read_text("utf-8") for name in ("settings.md", "photos.md"))
    assert [key for key in SETTINGS if not re.search(rf"[`.]{key.split('.')[-1]}`", manual)] == []


@pytest.mark.slow
def test_the_python_examples_print_the_diagnosis(trained, exported, tmp_path):
    shutil.copytree(trained / "models", tmp_path / "models")
    shutil.copytree(exported, tmp_path / "exported")
    photo = shutil.copy(trained / "photos/rust/rust_0000.jpg", tmp_path / "leaf.jpg")
    examples = re.findall(r"(?s)```python\n(.*?)```", (CHECKOUT / "docs/using-models.md").read_text("utf-8"))
    printed = [
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() for code in examples
    ]
    assert printed == [Predictor(exported)(photo).diagnosis] * 2


def test_every_link_leads_somewhere():
    for page in (CHECKOUT / "README.md", *(CHECKOUT / "docs").glob("*.md")):
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (name or page.name)).read_text("utf-8"))
            assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)], page


@pytest.mark.slow
def test_the_readmes_commands_lead_from_photos_to_a_served_model(tmp_path):
    """As they stand, but with small networks and a free port."""
    photo = (
        shutil.copytree(drawn_photos(tmp_path / "my-photos", 24) / "rust", tmp_path / "new-photos") / "rust_0000.jpg"
    )
    (script,) = re.findall(r"(?s)```sh\n(.*?)```", (CHECKOUT / "README.md").read_text("utf-8"))
    port = free_port()
    small = " ".join(f"--set {key}={value}" for key, value in TINY.items())
    script = script.replace("--photos", f"{small} --photos").replace(
        "phytoscope serve", f"exec phytoscope serve --port {port}"
    )
    with (
        (tmp_path / "log").open("w") as log,
        psutil.Popen(["sh", "-ec", script], cwd=tmp_path, env=tool_environment(), stdout=log) as shell,
    ):
        try:
            wait_for(
                lambda: shell.poll() is not None or any(each.laddr.port == port for each in shell.net_connections()),
                600,
            )
            answer = httpx.post(f"http://127.0.0.1:{port}/predict", content=photo.read_bytes(), trust_env=False).json()
        finally:
            shell.terminate()
    shown = "not recognised" if answer["unfamiliar"] else answer["label"]
    assert re.search(rf"{shown} +../new-photos/rust_0000.jpg", (tmp_path / "log").read_text())
    assert (tmp_path / "my-study/report/index.html").exists()
