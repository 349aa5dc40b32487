import csv
import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from workspaces import EVERYTHING, build, read, run_stages

from phytoscope.inference.predictor import Predictor
from phytoscope.sources.demo import draw_photo

NAMES = {"rust": "<img src=x onerror=alert(1)>", "blight": "=SUM(A1) $\\frac$", "healthy": "健康 & well"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def table(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def test_the_report_is_self_contained_repeatable_and_states_the_scores(trained, tmp_path):
    page, metrics = Page(trained / "report/index.html"), read(trained / "metrics/classifier.json")
    assert all(link.startswith(("data:", "#")) for link in page.links)
    verdict = page.text[: page.text.index("The photos")]
    assert f"{metrics['accuracy']:.1%}95% interval {metrics['accuracy_low']:.1%}" in verdict
    assert "drawn by code" in verdict
    counts = [list(map(int, row[1:])) for row in table(trained / "report/tables/confusion.csv")[1:]]
    assert sum(counts[index][index] for index in range(4)) == round(24 * metrics["accuracy"])
    assert len(table(trained / "report/tables/mistakes.csv")) - 1 == round(24 * (1 - metrics["accuracy"]))

    again = shutil.copytree(trained, tmp_path / "again", ignore=shutil.ignore_patterns("report"))
    run_stages(again, ["report"])
    assert (again / "report/index.html").read_bytes() == (trained / "report/index.html").read_bytes()


def test_mixed_photos_with_awkward_names_from_folder_to_report(tmp_path):
    (tmp_path / "data").mkdir()
    rows = [["filename", "class", "xmin", "ymin", "xmax", "ymax"]]
    for number in range(24):
        image, boxes = draw_photo("rust", number)
        image.save(tmp_path / f"data/{number}.jpg")
        names = [*NAMES.values()][number % 2 :] if number else ["rare"] * 2
        rows += [[f"{number}.jpg", name, *box] for name, box in zip(names, [boxes[0], [5, 5, 60, 60]], strict=False)]
    with (tmp_path / "data/boxes.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    (tmp_path / "data.dvc").write_text("outs:\n- md5: abc.dir\n")
    build(tmp_path, EVERYTHING, {"use.dataset": "photos"})

    page = Page(tmp_path / "report/index.html")
    assert all(name in page.text for name in NAMES.values()) and "x" not in page.links
    assert re.search("Unscored.*: rare", page.text) and "abc.dir" in page.text
    drawn = set(ElementTree.parse(tmp_path / "report/figures/confusion.svg").getroot().itertext())
    assert set(NAMES.values()) <= drawn
    assert f"'{NAMES['blight']}" in [row[0] for row in table(tmp_path / "report/tables/detector_per_class.csv")]

    metrics = read(tmp_path / "metrics/classifier.json")
    assert metrics["test_crops"] == 2 * metrics["test_photos"]
    predictor = Predictor(tmp_path / "models")
    predictor.detector.card.threshold = 0
    assert {box.classifier_label for box in predictor(tmp_path / "data/1.jpg").boxes} <= {*NAMES.values(), "rare"}


@pytest.mark.parametrize("kind", ["detector", "classifier"])
def test_a_model_that_is_switched_off_says_so(prepared, kind):
    build(prepared, EVERYTHING, {f"use.{kind}": "none"})
    assert read(prepared / f"metrics/{kind}.json") == {"skipped": f"use.{kind} is none."}
    assert f"No {kind}use.{kind} is none." in Page(prepared / "report/index.html").text
    assert kind not in Predictor(prepared / "models").cards
