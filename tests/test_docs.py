import re
import shutil
import subprocess
import sys

import pytest
from workspaces import CHECKOUT

from phytoscope.configuration.compose import SETTINGS
from phytoscope.inference.predictor import Predictor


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
