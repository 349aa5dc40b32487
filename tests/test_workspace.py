import zipfile

import pytest
import yaml

from phytoscope.errors import UserError
from phytoscope.sources.demo import write_demo
from phytoscope.workspace import init


@pytest.fixture
def photos(tmp_path):
    write_demo(tmp_path / "photos.zip", 12)
    with zipfile.ZipFile(tmp_path / "photos.zip") as archive:
        archive.extractall(tmp_path / "photos")
    return tmp_path / "photos"


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_init_makes_a_writable_copy_and_writes_only_what_was_chosen(photos, tmp_path):
    expected = files(photos)
    (photos / "boxes.csv").chmod(0o444)
    (photos / ".DS_Store").write_bytes(b"")
    init(tmp_path / "w", photos, ["use.budget=full", "detector.epochs=3"])
    assert files(tmp_path / "w/data") == expected
    assert (tmp_path / "w/data/boxes.csv").stat().st_mode & 0o200
    assert not (photos / "boxes.csv").samefile(tmp_path / "w/data/boxes.csv")
    params = yaml.safe_load((tmp_path / "w/params.yaml").read_bytes())
    assert {key: value for key, value in params["use"].items() if value} == {"dataset": "photos", "budget": "full"}
    assert yaml.safe_load((tmp_path / "w/resolved.yaml").read_bytes())["detector"]["epochs"] == 3
    assert yaml.safe_load((tmp_path / "w/data.dvc").read_bytes())["outs"][0]["nfiles"] == 13
    assert "src/" not in (tmp_path / "w/dvc.yaml").read_text()


@pytest.mark.parametrize(
    ("target", "source", "options", "message"),
    [
        ("photos", "photos", [], "not empty"),
        ("photos/w", "photos", [], "lies inside"),
        ("w", "nowhere", [], "does not exist"),
        ("w", "photos", ["use.budgit=quick"], "use.budget"),
    ],
)
def test_init_refuses_before_it_writes(photos, tmp_path, target, source, options, message):
    before = files(tmp_path)
    with pytest.raises(UserError, match=message):
        init(tmp_path / target, tmp_path / source, options)
    assert files(tmp_path) == before
