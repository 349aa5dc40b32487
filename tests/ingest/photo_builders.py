"""Photos and annotation files drawn by code, written without any of the product's own writers."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from phytoscope.ingest import audit
from phytoscope.ingest.settings import IngestSettings
from phytoscope.ingest.survey import survey
from phytoscope.listing import list_files
from phytoscope.store import Provenance

SIZE = WIDTH, HEIGHT = 100, 80
GREY = (128, 124, 130)


def real_data():
    if not os.environ.get("PHYTOSCOPE_TEST_DATA"):
        pytest.skip("PHYTOSCOPE_TEST_DATA does not name the folder of real photos")
    return Path(os.environ["PHYTOSCOPE_TEST_DATA"])


def scene(seed, size=SIZE):
    """A cluttered photo, unlike any other seed's."""
    cells = np.random.default_rng(seed).integers(0, 256, (14, 14, 3), np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def leaf(seed, box=None, spots=12, backdrop=GREY, colour=(60, 140, 50)):
    """An oval leaf with brown spots, 192 px square, on a plain colour or a given picture."""
    random = np.random.default_rng(seed)
    box = box or [*random.integers(15, 50, 2).tolist(), *random.integers(142, 177, 2).tolist()]
    image = Image.new("RGB", (192, 192), backdrop) if isinstance(backdrop, tuple) else backdrop.copy()
    draw = ImageDraw.Draw(image)
    draw.ellipse(box, fill=colour)
    centre, reach = np.add(box[:2], box[2:]) / 2, np.subtract(box[2:], box[:2]) * 0.28
    for _ in range(spots):
        draw.circle((centre + random.uniform(-1, 1, 2) * reach).tolist(), random.uniform(2, 6), (90, 55, 20))
    return image


def encoded(image, format="JPEG", orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def write(folder, files):
    """Each value is bytes, text, a picture, JSON content, or the seed of a `scene`."""
    for name, content in files.items():
        if isinstance(content, int):
            content = scene(content)
        if isinstance(content, Image.Image):
            content = encoded(content, quality=90)
        if isinstance(content, dict | list):
            content = json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


class Seen:
    """A survey of a folder, in the forms that tests compare."""

    def __init__(self, folder, files=None, **settings):
        settings = IngestSettings(**settings)
        self.survey = survey(list_files(write(folder, files or {})), Provenance(), settings, workers=1)
        self.collection = self.survey.collection
        self.photos = {photo.file: photo for photo in self.collection.photos}
        self.labels = {file: photo.label for file, photo in self.photos.items()}
        self.splits = {file: photo.split for file, photo in self.photos.items()}
        self.boxes = {
            file: None if photo.boxes is None else [(box.label, *box.xyxy) for box in photo.boxes]
            for file, photo in self.photos.items()
        }
        self.stops = " ".join(audit.reasons_to_stop(self.survey, settings))
        self.warnings = " ".join(audit.warnings(self.survey))

    def files(self, kind):
        return sorted(self.survey.problems.files(kind))

    def said(self, kind):
        return " ".join(problem.message for problem in self.survey.problems if problem.kind == kind)


def voc(boxes, size=SIZE, filename="", extra=""):
    objects = "".join(
        f"<object><name>{name}</name>{extra}<bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
        for name, x0, y0, x1, y1 in boxes
    )
    declared = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>" if size else ""
    return f"<annotation><filename>{filename}</filename>{declared}{objects}</annotation>"


def _as_voc(truth):
    return {f"Annotations/{name[:-4]}.xml": voc(boxes, filename=name) for name, boxes in truth.items()}


def _as_coco(truth):
    classes = _classes(truth)
    annotations = [
        {"image_id": image, "category_id": 10 + classes.index(label), "bbox": [x0, y0, x1 - x0, y1 - y0]}
        for image, boxes in enumerate(truth.values())
        for label, x0, y0, x1, y1 in boxes
    ]
    images = [{"id": i, "file_name": name, "width": WIDTH, "height": HEIGHT} for i, name in enumerate(truth)]
    categories = [{"id": 10 + i, "name": name} for i, name in enumerate(classes)]
    return {"instances.json": {"images": images, "annotations": annotations, "categories": categories}}


def _yolo_labels(truth, folder):
    return {
        f"{folder}/{name[:-4]}.txt": "".join(
            f"{_classes(truth).index(label)} {(x0 + x1) / 2 / WIDTH} {(y0 + y1) / 2 / HEIGHT} "
            f"{(x1 - x0) / WIDTH} {(y1 - y0) / HEIGHT}\n"
            for label, x0, y0, x1, y1 in boxes
        )
        for name, boxes in truth.items()
    }


def _as_ultralytics(truth):
    config = f"path: /home/someone/leaves\ntrain: images\nnames: {json.dumps(_classes(truth))}\n"
    return {**_yolo_labels(truth, "labels"), "data.yaml": config}


def _as_darknet(truth):
    return {**_yolo_labels(truth, "images"), "obj.names": "\r\n".join(_classes(truth))}


def _as_labelme(truth):
    return {
        f"labels/{name[:-4]}.json": {
            "imagePath": f"..\\photos\\{name}",
            "imageWidth": WIDTH,
            "imageHeight": HEIGHT,
            "shapes": [{"label": b[0], "points": [b[3:], b[1:3]], "shape_type": "rectangle"} for b in boxes],
        }
        for name, boxes in truth.items()
    }


def _as_cvat(truth):
    images = "".join(
        f'<image name="{name}" width="{WIDTH}" height="{HEIGHT}">'
        + "".join('<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format(*box) for box in boxes)
        + "</image>"
        for name, boxes in truth.items()
    )
    return {"annotations.xml": f"<annotations>{images}</annotations>"}


def studio_task(name, values):
    results = [{"original_width": WIDTH, "original_height": HEIGHT, "value": value} for value in values]
    return {"data": {"image": f"/data/upload/3/0a1b2c3d-{name}"}, "annotations": [{"result": results}]}


def _as_label_studio(truth):
    def value(label, x0, y0, x1, y1):
        percent = np.array([x0, y0, x1 - x0, y1 - y0]) * 100 / (SIZE * 2)
        return {"rectanglelabels": [label], **dict(zip(("x", "y", "width", "height"), percent, strict=True))}

    return {"export.json": [studio_task(name, [value(*box) for box in its]) for name, its in truth.items()]}


def _as_csv(truth):
    rows = [(name, *SIZE, *box) for name, boxes in truth.items() for box in boxes or [[""] * 5]]
    lines = ["filename,width,height,class,xmin,ymin,xmax,ymax", *(",".join(map(str, row)) for row in rows)]
    return {"boxes.csv": "\n".join(lines)}


def _classes(truth):
    return sorted({box[0] for boxes in truth.values() for box in boxes}, reverse=True)


# Each takes {photo name: [(label, x0, y0, x1, y1)]} and gives annotation files for photos in images/.
FORMATS = {
    "voc": _as_voc,
    "coco": _as_coco,
    "ultralytics": _as_ultralytics,
    "darknet": _as_darknet,
    "labelme": _as_labelme,
    "cvat": _as_cvat,
    "label_studio": _as_label_studio,
    "csv": _as_csv,
}
TRUTH = {
    "a.jpg": [("rust", 10, 20, 50, 60), ("scab", 55.5, 5, 90, 40.25)],
    "b.jpg": [("scab", 0, 0, 100, 80)],
    "c.jpg": [],
}


def data_set(format, truth=TRUTH):
    return {f"images/{name}": seed for seed, name in enumerate(truth)} | FORMATS[format](truth)


def in_images(truth):
    return {f"images/{name}": boxes for name, boxes in truth.items()}
