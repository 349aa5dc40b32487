import csv
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from phytoscope.inference.predictor import Predictor
from phytoscope.web.app import MAX_UPLOAD_BYTES

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(exported, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    scratch = tmp_path_factory.mktemp("server")
    command = [sys.executable, "-m", "phytoscope", "serve", exported, "--port", str(port)]
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    process = subprocess.Popen(command, cwd=scratch, env=environment | {"TMPDIR": str(scratch)})
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
        for _ in range(600):
            if any(each.status == "LISTEN" for each in psutil.Process(process.pid).net_connections()):
                break
            time.sleep(0.1)
        client.process = psutil.Process(process.pid)
        yield client
    process.terminate()
    process.wait()
    assert not list(scratch.iterdir())  # no upload, and no session file of ONNX Runtime's telemetry


@pytest.fixture(scope="module")
def photos(trained):
    return sorted((trained / "photos").glob("*/*.jpg"))[::6]


def test_it_listens_on_loopback_and_documents_itself(server):
    assert [each.laddr.ip for each in server.process.net_connections() if each.status == "LISTEN"] == ["127.0.0.1"]
    assert "xyxy" in server.get("/openapi.json").json()["components"]["schemas"]["FoundBox"]["properties"]
    assert "POST /predict" in server.get("/docs").text


def test_forms_work_and_bad_uploads_are_refused(server, photos):
    data = photos[0].read_bytes()
    plain = server.post("/predict?name=a.jpg", content=data).json()
    assert server.post("/predict", files={"file": ("a.jpg", data)}).json() == plain
    assert server.post("/predict", content=bytes(MAX_UPLOAD_BYTES + 1)).status_code == 413
    assert server.post("/predict", content=iter([bytes(MAX_UPLOAD_BYTES), b"x"])).status_code == 413
    assert (
        server.post("/predict", content=b"x", headers={"content-type": "multipart/form-data; boundary=b"}).status_code
        == 400
    )
    refusal = server.post("/predict?name=cut.jpg", content=data[:1500])
    assert refusal.status_code == 400 and "cut.jpg" in refusal.json()["detail"]


def test_eight_clients_each_get_their_own_answer(server, photos, exported):
    predictor = Predictor(exported)
    expected = [(result.label, result.confidence) for result in map(predictor, photos)]

    def ask(number):
        data = photos[number % len(photos)].read_bytes()
        if number % 10 == 9:
            return server.post("/predict", content=(b"", b"text", data[:999])[number % 3]).status_code == 400
        answer = server.post("/predict", content=data).json()
        return (answer["label"], answer["confidence"]) == expected[number % len(photos)]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(ask, range(1000)))


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_page_in_a_phone_sized_browser(server, photos, exported):
    from playwright.sync_api import expect, sync_playwright

    predictor = Predictor(exported)
    photo = next(each for each in photos if not predictor(each).unfamiliar)
    uploads = {"=<b>leaf</b>.jpg": photo.read_bytes(), "=notes.jpg": b"text"}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        page, requests, errors = browser.new_page(viewport={"width": 375, "height": 700}), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(str(server.base_url))
        page.set_input_files(
            "#files", [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in uploads.items()]
        )
        expect(page.locator("article h2")).to_have_text(
            [predictor(photo).label, "Could not be diagnosed"], timeout=30_000
        )
        expect(page.locator("article .file")).to_have_text(list(uploads))
        boxed = page.locator("article img").first.get_attribute("src")
        page.locator(".heat input").first.check()
        assert page.locator("article img").first.get_attribute("src") != boxed
        assert page.locator("html").bounding_box()["width"] == page.locator("html").evaluate("html => html.scrollWidth")
        with page.expect_download() as download:
            page.click("#csv")
        rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
        browser.close()
    assert [(row["file"], row["diagnosis"]) for row in rows] == [
        ("'=<b>leaf</b>.jpg", predictor(photo).label),
        ("'=notes.jpg", ""),
    ]
    assert all(url.startswith((str(server.base_url), "data:", "blob:")) for url in requests)
    assert not errors
