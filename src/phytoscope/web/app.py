"""The server. An upload lives in memory for one request, and is never written anywhere."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse, HTMLResponse
from jinja2 import Environment, PackageLoader
from starlette.formparsers import MultiPartException, MultiPartParser

from phytoscope.errors import UserError
from phytoscope.inference.drawing import data_url, draw_prediction, shown, with_heat
from phytoscope.inference.predictor import Prediction, Predictor, Upload
from phytoscope.inference.table import HEADER, box_counts, csv_row
from phytoscope.text import cell

MAX_UPLOAD_BYTES = 50_000_000
PICTURE_SIDE = 720
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; frame-ancestors 'none'"
)
BINARY = {"type": "string", "format": "binary"}
TAKES_A_PHOTO = {
    "requestBody": {
        "required": True,
        "description": f"One photo of at most {MAX_UPLOAD_BYTES // 10**6} MB, as the whole body or as a form's file.",
        "content": {
            "image/*": {"schema": BINARY},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"file": BINARY}}},
        },
    }
}
REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The body is not a readable photo; `detail` says why."},
    413: {"description": "The body is too large."},
}
Name = Annotated[str, Query(max_length=500, description="What to call the photo in the answer.")]


@dataclass
class Illustrated:
    """What the page shows of one photo. Pictures are data URLs."""

    diagnosis: str
    confidence: float | None
    unfamiliar: bool
    boxes: str
    picture: str
    heat: str | None
    row: list[Any]


class _InMemory(MultiPartParser):
    spool_max_size = MAX_UPLOAD_BYTES + 1


async def _received(request: Request, name: str) -> Upload:
    too_large = HTTPException(413, f"{name} is over the limit of {MAX_UPLOAD_BYTES // 10**6} MB. Send a smaller copy.")
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise too_large

    async def bounded() -> Any:
        size = 0
        async for chunk in request.stream():
            if (size := size + len(chunk)) > MAX_UPLOAD_BYTES:
                raise too_large
            yield chunk

    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return Upload(name, b"".join([chunk async for chunk in bounded()]))
    try:
        form = await _InMemory(request.headers, bounded(), max_files=1, max_fields=10).parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The form cannot be read ({error}). Send one photo as its file.") from error
    for file in form.values():
        if not isinstance(file, str):
            upload = Upload(file.filename or name, await file.read())
            await file.close()
            return upload
    raise HTTPException(400, "The form holds no file. Send one photo as its file.")


def _illustrate(predictor: Predictor, upload: Upload) -> Illustrated:
    prediction = predictor(upload, heat=True)
    image = shown(upload.data, upload.name, PICTURE_SIDE)
    named = prediction.label is not None and not prediction.unfamiliar
    heat = data_url(with_heat(image, prediction.heat)) if prediction.heat and named else None
    draw_prediction(image, prediction, captioned=False)
    confidence = prediction.confidence if named else None
    return Illustrated(
        prediction.diagnosis,
        confidence,
        prediction.unfamiliar,
        box_counts(prediction),
        data_url(image),
        heat,
        list(map(cell, csv_row(prediction))),
    )


def build_app(predictor: Predictor) -> FastAPI:
    # FastAPI's own pages of documentation load scripts from elsewhere.
    app = FastAPI(title="phytoscope", version="1", docs_url=None, redoc_url=None)
    worker = ThreadPoolExecutor(1)  # a model already uses every core, and one photo at a time bounds the memory
    pages = Environment(loader=PackageLoader("phytoscope.web", "."), autoescape=True)
    cards = predictor.cards.values()
    facts = {
        "classes": sorted({name for card in cards for name in card.classes}),
        "drawn": any(card.provenance.drawn for card in cards),
        "header": ",".join(HEADER),
    }

    async def answer(work: Any, *arguments: Any) -> Any:
        try:
            return await asyncio.wrap_future(worker.submit(work, *arguments))
        except UserError as error:
            raise HTTPException(400, str(error)) from error

    def page(name: str, **content: Any) -> Response:
        return HTMLResponse(pages.get_template(name).render(content), headers={"Content-Security-Policy": POLICY})

    @app.post("/predict", openapi_extra=TAKES_A_PHOTO, responses=REFUSALS)
    async def predict(
        request: Request, name: Name = "photo", heat: Annotated[bool, Query(description="Add the heat map.")] = False
    ) -> Prediction:
        """Diagnose one photo. Boxes are in pixels of the upright, full-size photo."""
        prediction: Prediction = await answer(predictor, await _received(request, name), heat)
        return prediction

    @app.post("/illustrate", include_in_schema=False)
    async def illustrate(request: Request, name: Name = "photo") -> Illustrated:
        illustrated: Illustrated = await answer(_illustrate, predictor, await _received(request, name))
        return illustrated

    @app.get("/", include_in_schema=False)
    def index() -> Response:
        return page("index.html", **facts)

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return page("docs.html", api=app.openapi())

    @app.get("/page.{suffix}", include_in_schema=False)
    def asset(suffix: str) -> Response:
        if suffix not in ("css", "js"):
            raise HTTPException(404)
        return FileResponse(
            Path(__file__).with_name(f"page.{suffix}"), media_type=f"text/{suffix.replace('js', 'javascript')}"
        )

    return app
