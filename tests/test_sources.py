import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from PIL import Image, ImageDraw
from workspaces import build

from phytoscope.sources.demo import draw_photo
from phytoscope.sources.plantvillage import leaf_groups
from phytoscope.store import read_collection

STAGES = ["configure", "download", "annotate_convert"]


def jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()


def leaf(number):
    return jpeg(draw_photo("rust", number)[0])


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


APPLE = zipped(
    {
        f"apple_disease_classification/{name}/{number}.jpg": leaf(number)
        for number, name in enumerate(["Train/Rot", "Train/Scab", "Test/Rot"])
    }
)


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Serves each file's answers in turn, repeating the last. A pair is a body and the length that it claims."""
    answers, requests = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            queue = answers[self.path[1:]]
            answer = queue.pop(0) if len(queue) > 1 else queue[0]
            body, length = answer if isinstance(answer, tuple) else (answer, len(answer))
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("DVC_ROOT", raising=False)

    def run(source, files, pinned=True, **overrides):
        answers.update(files)
        listed = [{"name": name, "url": f"http://127.0.0.1:{server.server_port}/{name}"} for name in files]
        for each in listed if pinned else ():
            each["sha256"] = hashlib.sha256(APPLE if source == "apple" else files[each["name"]][-1]).hexdigest()
        (tmp_path / "data").mkdir(exist_ok=True)
        (tmp_path / "data/catalogue.yaml").write_text(yaml.safe_dump({source: {"credit": "drawn", "files": listed}}))
        build(tmp_path, STAGES, {"use.dataset": source, **overrides})
        return read_collection(tmp_path / "build/store/annotations.parquet")

    run.requests = requests
    yield run
    server.shutdown()
    server.server_close()


def test_plantvillage_gives_colour_photos_with_derived_boxes_and_leaf_groups(host):
    files = {}
    for number, name in enumerate(
        ["Apple___healthy/u1___RS_HL 1", "Apple___healthy/u2___RS_HL 2 copy", "Corn_(maize)___healthy/u3___RS_HL 1"]
    ):
        segmented = Image.new("RGB", (192, 192))
        ImageDraw.Draw(segmented).rectangle((16, 32, 111 + 16 * number, 159), (60, 140, 50))
        segmented.putpixel((190, 190), (255, 255, 255))
        files[f"raw/color/{name}.JPG"], files[f"raw/grayscale/{name}.JPG"] = leaf(number), leaf(9)
        files[f"raw/segmented/{name}_final_masked.jpg"] = jpeg(segmented)
    leaves = {"rs_hl 1": ["Soybean___healthy:::9.0", "Apple___healthy:::7.0"], "rs_hl 2": ["Apple___healthy:::7.0"]}
    found = host("plantvillage", {"plantvillage.zip": [zipped(files)], "leaf-map.json": [json.dumps(leaves).encode()]})
    assert [photo.label for photo in found.photos] == ["Apple___healthy"] * 2 + ["Corn_(maize)___healthy"]
    assert [photo.boxes[0].xyxy for photo in found.photos] == [(16, 32, right, 160) for right in (112, 128, 144)]
    assert found.photos[0].group == found.photos[1].group != found.photos[2].group
    assert found.provenance.derived_boxes


def test_unmapped_photos_are_grouped_in_runs_of_shooting_order():
    groups = leaf_groups([f"Corn/{-number}___RS {number}.JPG" for number in range(90, 130)], {})
    assert list(groups.values()) == ["Corn:::run 0"] * 20 + ["Corn:::run 1"] * 20


def test_plantdoc_counts_each_box_once_and_keeps_its_split(host):
    files = {}
    for number, (part, name) in enumerate([("TRAIN", "a.jpg?w=3"), ("TEST", "b")]):
        corners = "<xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax>"
        files[f"PlantDoc-b479f72/{part}/{name}.jpg"] = leaf(number)
        files[f"PlantDoc-b479f72/{part}/{name}.xml"] = (
            f"<annotation><filename>{name}.jpg</filename><object><name>rust</name><bndbox>{corners}</bndbox></object></annotation>"
        )
        files[f"PlantDoc-b479f72/{part.lower()}_labels.csv"] = (
            f"filename,width,height,class,xmin,ymin,xmax,ymax\n{name}.jpg,192,192,rust,1,2,30,40\n"
        )
    found = host("plantdoc", {"plantdoc.zip": [zipped(files)]}, pinned=False)
    assert [(photo.split, [box.xyxy for box in photo.boxes]) for photo in found.photos] == [
        (part, [(1, 2, 30, 40)]) for part in ("test", "train")
    ]


DAMAGED = {
    "dropped": (APPLE[:900], len(APPLE)),
    "cut": APPLE[:900],
    "corrupted": APPLE[:900] + bytes(9) + APPLE[909:],
    "login": b"<html>",
}


@pytest.mark.parametrize("pinned", [True, False])
@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_download_is_retried_and_never_kept(host, tmp_path, damage, pinned):
    with pytest.raises(SystemExit, match=r"(?s)apple\.zip could not be had.*by hand"):
        host("apple", {"apple.zip": [DAMAGED[damage]]}, pinned)
    assert len(host.requests) == 3
    assert not list((tmp_path / ".cache/downloads").iterdir())
    assert len(host("apple", {"apple.zip": [DAMAGED[damage], APPLE]}, pinned).photos) == 3


def test_an_unpinned_archive_is_downloaded_once_and_must_not_change(host, tmp_path):
    for _ in range(2):
        host("apple", {"apple.zip": [APPLE]}, pinned=False)
    assert len(host.requests) == 1
    (tmp_path / ".cache/downloads/apple.zip").unlink()
    with pytest.raises(SystemExit, match="If the publisher has changed it"):
        host("apple", {"apple.zip": [zipped({"other.jpg": leaf(0)})]}, pinned=False)


def test_an_archive_fetched_by_hand_is_checked_and_used(host, tmp_path):
    mine = {"dataset.archive": str(tmp_path / "mine.zip")}
    (tmp_path / "mine.zip").write_bytes(APPLE)
    assert len(host("apple", {"apple.zip": [b""]}, **mine).photos) == 3
    (tmp_path / "mine.zip").write_bytes(DAMAGED["corrupted"])
    with pytest.raises(SystemExit, match=r"mine\.zip cannot be used: its SHA-256"):
        host("apple", {"apple.zip": [b""]}, **mine)
    assert not host.requests
