import unicodedata
import zipfile

import pytest
from photo_builders import Seen, data_set, write

from phytoscope import listing
from phytoscope.errors import UserError
from phytoscope.listing import Reader, list_files, read_listing, write_listing
from phytoscope.store import Provenance


def zipped(path, members, compression=zipfile.ZIP_DEFLATED):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_litter_is_ignored_and_never_a_class(tmp_path):
    litter = [".DS_Store", "rust/._a.jpg", "__MACOSX/rust/a.jpg", "rust/Thumbs.db", "README.roboflow.txt"]
    files = dict.fromkeys([*litter, ".ipynb_checkpoints/a.jpg"], 5) | {"rust/a.jpg": 0, "scab/readme.jpg": 1}
    seen = Seen(tmp_path, files)
    assert seen.labels == {"rust/a.jpg": "rust", "scab/readme.jpg": "scab"}
    assert not seen.survey.problems


def test_names_are_kept_and_either_unicode_form_is_one_name(tmp_path):
    decomposed = unicodedata.normalize("NFD", "é, 1.jpg")
    table = f'file,label\n"é, 1.jpg",{unicodedata.normalize("NFD", "brûlure")}\n叶.jpg,brûlure\n'
    seen = Seen(tmp_path, {decomposed: 0, "叶.jpg": 1, "labels.csv": table})
    assert seen.labels == {"é, 1.jpg": "brûlure", "叶.jpg": "brûlure"}


def test_zip_and_wrapper_give_the_same_result_as_the_folder(tmp_path):
    folder = write(tmp_path / "outer" / "leaves", data_set("coco"))
    members = {f"leaves/{e.name}": (folder / e.name).read_bytes() for e in list_files(folder)}
    archive = zipped(tmp_path / "alone" / "leaves.zip", members | {"__MACOSX/leaves/._x": b"", "README": b""})
    expected = Seen(folder).collection
    assert len(expected.photos) == 3
    for path in (folder.parent, archive, archive.parent):
        assert Seen(path).collection == expected


def test_listing_round_trips_and_a_changed_file_fails(tmp_path):
    entries = list_files(write(tmp_path / "in", {"a.txt": "abc", "b.txt": "b"}))
    assert entries[0].sha256.startswith("ba7816bf8f01cfea")  # FIPS 180's example
    write_listing(tmp_path / "listing.parquet", entries[::-1], Provenance("demo", drawn=True))
    assert read_listing(tmp_path / "listing.parquet") == (entries, Provenance("demo", drawn=True))
    write(tmp_path / "in", {"a.txt": "abd"})
    with Reader() as reader:
        assert reader.read(entries[1]) == b"b"
        with pytest.raises(UserError, match=r"a\.txt.* has changed"):
            reader.read(entries[0])


def test_links_out_of_the_folder_are_never_read(tmp_path):
    write(tmp_path, {"secret/x.jpg": 7, "in/rust/a.jpg": 0, "in/scab/b.jpg": 1})
    try:
        (tmp_path / "in/rust/x.jpg").symlink_to(tmp_path / "secret/x.jpg")
    except OSError:
        pytest.skip("this account cannot make links")
    (tmp_path / "in/rust/loop").symlink_to(tmp_path / "in", target_is_directory=True)
    seen = Seen(tmp_path / "in")
    assert (list(seen.photos), seen.files("unreadable_photo")) == (["rust/a.jpg", "scab/b.jpg"], ["rust/x.jpg"])
    (tmp_path / "in/more").symlink_to(tmp_path / "secret", target_is_directory=True)
    with pytest.raises(UserError, match="is a link out of"):
        list_files(tmp_path / "in")


def test_bad_archives_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "EXPANSION_ALLOWANCE", 1000)
    cut = write(tmp_path, {"cut.zip": zipped(tmp_path / "a.zip", {"a": "a"}).read_bytes()[:40]}) / "cut.zip"
    for path, reason in {
        zipped(tmp_path / "up.zip", {"../a.jpg": "a"}): "leaves the archive",
        zipped(tmp_path / "bomb.zip", {"a.jpg": bytes(10**6)}): "limit of 100 times its size",
        zipped(tmp_path / "lzma.zip", {"a.jpg": "a"}, zipfile.ZIP_LZMA): "unusually compressed",
        zipped(tmp_path / "twice.zip", {"\xe9": "a", "e\u0301": "b"}): "two different files",
        cut: "cannot be read",
        tmp_path / "absent": "does not exist",
    }.items():
        with pytest.raises(UserError, match=reason):
            list_files(path)


def test_file_limits(tmp_path, monkeypatch):
    write(tmp_path, {"a": "1", "b": "12345"})
    monkeypatch.setattr(listing, "MAX_FILE_BYTES", 4)
    with Reader() as reader, pytest.raises(UserError, match="b is over the limit"):
        reader.read(list_files(tmp_path)[1])
    monkeypatch.setattr(listing, "MAX_FILES", 1)
    with pytest.raises(UserError, match="limit of 1 files"):
        list_files(tmp_path)
