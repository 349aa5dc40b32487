"""Ultralytics' yolo26s, from random weights, offline, on every core."""

import sys
from pathlib import Path

import ultralytics.data.utils
import ultralytics.engine.trainer
import ultralytics.utils.torch_utils
from common import job, now, on_gpu, report, workers
from ultralytics import YOLO, settings

settings.update(sync=False)
ultralytics.utils.torch_utils.NUM_THREADS = job.threads  # it would leave a core idle
ultralytics.engine.trainer.check_amp = lambda model: on_gpu  # these two download files
ultralytics.data.utils.check_font = lambda font: None

if job.task == "train":
    model, marks = YOLO("yolo26s.yaml"), []
    model.add_callback("on_train_epoch_start", lambda trainer: marks.append(now()))

    def end_epoch(trainer) -> None:
        marks.append(now())
        if trainer.epoch + 1 == job.epochs:
            report(marks, len(trainer.train_loader.dataset), "fp16" if on_gpu else "fp32")
            sys.exit()

    model.add_callback("on_train_epoch_end", end_epoch)
    model.train(
        data=f"{job.folder}/data.yaml",
        imgsz=job.side,
        batch=job.batch,
        epochs=job.epochs,
        device=job.device,
        workers=workers,
        cache="ram",
        mosaic=0.0,
        channels_last=True,
        deterministic=False,
        optimizer="AdamW",
        pretrained=False,
        val=False,
        plots=False,
        save=False,
        project=str(Path("runs").absolute()),
    )
elif job.task == "export":
    YOLO("yolo26s.yaml").save(job.model)
    YOLO(job.model).export(format="onnx", imgsz=job.side, simplify=False)
else:
    batch = 1 if job.model.endswith(".onnx") else 64 if on_gpu else 8
    options = {"quantize": 16} if on_gpu else {}
    results = YOLO(job.model, task="detect").predict(
        job.photos, imgsz=job.side, device=job.device, batch=batch, stream=True, verbose=False, **options
    )
    for result in results:
        print(result.path, len(result.boxes))
