# A stage depends on its own section of resolved.yaml and on the code that it imports, so a change reruns only
# what it affects.
stages:
  configure:
    cmd: python -m stages.configure
    deps:
      - stages/configure.py
      - requirements.txt
      - params.yaml
      - conf
      - ${start_from}
      - src/phytoscope/errors.py
      - src/phytoscope/tether.py
      - src/phytoscope/exif.py
      - src/phytoscope/methods.py
      - src/phytoscope/holdout.py
      - src/phytoscope/text.py
      - src/phytoscope/resolved.py
      - src/phytoscope/progress.py
      - src/phytoscope/store.py
      - src/phytoscope/outputs.py
      - src/phytoscope/photos.py
      - src/phytoscope/canvas.py
      - src/phytoscope/modelfile.py
      - src/phytoscope/splitting.py
      - src/phytoscope/configuration
      - src/phytoscope/trunks/names.py
      - src/phytoscope/sources/settings.py
      - src/phytoscope/ingest/settings.py
      - src/phytoscope/training/settings.py
      - src/phytoscope/detection/settings.py
      - src/phytoscope/classification/settings.py
      - src/phytoscope/synthesis/settings.py
    outs:
      - resolved.yaml: { cache: false }

  download:
    cmd: python -m stages.download
    deps:
      - stages/download.py
      - requirements.txt
      - data
      - src/phytoscope/errors.py
      - src/phytoscope/tether.py
      - src/phytoscope/outputs.py
      - src/phytoscope/exif.py
      - src/phytoscope/text.py
      - src/phytoscope/resolved.py
      - src/phytoscope/progress.py
      - src/phytoscope/store.py
      - src/phytoscope/photos.py
      - src/phytoscope/listing.py
      - src/phytoscope/template.py
      - src/phytoscope/sources
    params:
      - resolved.yaml: [dataset]
    outs:
      - build/download

  annotate-convert:
    cmd: python -m stages.annotate_convert
    deps:
      - stages/annotate_convert.py
      - requirements.txt
      - build/download
      - src/phytoscope/errors.py
      - src/phytoscope/tether.py
      - src/phytoscope/exif.py
      - src/phytoscope/canvas.py
      - src/phytoscope/tiling.py
      - src/phytoscope/resolved.py
      - src/phytoscope/progress.py
      - src/phytoscope/store.py
      - src/phytoscope/photos.py
      - src/phytoscope/listing.py
      - src/phytoscope/text.py
      - src/phytoscope/outputs.py
      - src/phytoscope/ingest
    params:
      - resolved.yaml: [ingest]
    outs:
      - build/store/pixels.arrow
      - build/store/annotations.parquet
      - build/store/audit.json
    metrics:
      - metrics/data.json: { cache: false }

  split:
    cmd: python -m stages.split
    deps:
      - stages/split.py
      - requirements.txt
      - build/store/annotations.parquet
      - src/phytoscope/errors.py
      - src/phytoscope/tether.py
      - src/phytoscope/holdout.py
      - src/phytoscope/text.py
      - src/phytoscope/resolved.py
      - src/phytoscope/store.py
      - src/phytoscope/outputs.py
      - src/phytoscope/splitting.py
    params:
      - resolved.yaml: [split]
    outs:
      - build/splits/all.parquet
      - build/splits/detector.parquet
      - build/splits/classifier.parquet
      - build/splits/metadata.json
      - build/splits/dropped.json
    metrics:
      - metrics/split.json: { cache: false }

  dcgan-synthesize:
    cmd: python -m stages.dcgan_synthesize
    deps:
      - stages/dcgan_synthesize.py
      - requirements.txt
      - build/store/pixels.arrow
      - build/splits/classifier.parquet
      - src/phytoscope/errors.py
      - src/phytoscope/tether.py
      - src/phytoscope/exif.py
      - src/phytoscope/resolved.py
      - src/phytoscope/progress.py
      - src/phytoscope/store.py
      - src/phytoscope/outputs.py
      - src/phytoscope/photos.py
      - src/phytoscope/canvas.py
      - src/phytoscope/modelfile.py
      - src/phytoscope/trunks
      - src/phytoscope/training
      - src/phytoscope/synthesis
    params:
      - resolved.yaml: [seed, synthesis]
    outs:
      - build/synthetic
    metrics:
      - metrics/synthesis.json: { cache: false }
    plots:
      - plots/synthesis/curve.json: { cache: false, template: linear, x: step, y: generator }

  train-detector:
    cmd: python -m stages.train_detector
    deps:
      - stages/train_detector.py
      - requirements.txt
      - build/store/pixels.arrow
      - build/splits/detector.parquet
      - src/phytoscope/errors.py
      - src/phytoscope/tether.py
      - src/phytoscope/exif.py
      - src/phytoscope/methods.py
      - src/phytoscope/tiling.py
      - src/phytoscope/resolved.py
      - src/phytoscope/progress.py
      - src/phytoscope/store.py
      - src/phytoscope/outputs.py
      - src/phytoscope/photos.py
      - src/phytoscope/canvas.py
      - src/phytoscope/modelfile.py
      - src/phytoscope/trunks
      - src/phytoscope/training
      - src/phytoscope/detection
    params:
      - resolved.yaml: [seed, detector]
    outs:
      - build/trained/detector
    plots:
      - plots/detector/curve.json: { cache: false, template: linear, x: epoch, y: loss }

  train-classifier:
    cmd: python -m stages.train_classifier
    deps:
      - stages/train_classifier.py
      - requirements.txt
      - build/store/pixels.arrow
      - build/splits/classifier.parquet
      - build/synthetic
      - src/phytoscope/errors.py
      - src/phytoscope/tether.py
      - src/phytoscope/exif.py
      - src/phytoscope/methods.py
      - src/phytoscope/resolved.py
      - src/phytoscope/progress.py
      - src/phytoscope/store.py
      - src/phytoscope/outputs.py
      - src/phytoscope/photos.py
      - src/phytoscope/canvas.py
      - src/phytoscope/modelfile.py
      - src/phytoscope/trunks
      - src/phytoscope/training
      - src/phytoscope/classification
    params:
      - resolved.yaml: [seed, classifier]
    outs:
      - build/trained/classifier
    plots:
      - plots/classifier/curve.json: { cache: false, template: linear, x: epoch, y: loss }

  validate:
    foreach:
      detector: { package: detection }
      classifier: { package: classification }
    do:
      cmd: python -m stages.validate ${key}
      deps:
        - stages/validate.py
        - requirements.txt
        - build/store/pixels.arrow
        - build/splits/${key}.parquet
        - build/splits/metadata.json
        - build/trained/${key}
        - src/phytoscope/errors.py
        - src/phytoscope/tether.py
        - src/phytoscope/exif.py
        - src/phytoscope/methods.py
        - src/phytoscope/tiling.py
        - src/phytoscope/resolved.py
        - src/phytoscope/progress.py
        - src/phytoscope/store.py
        - src/phytoscope/outputs.py
        - src/phytoscope/photos.py
        - src/phytoscope/canvas.py
        - src/phytoscope/modelfile.py
        - src/phytoscope/trunks
        - src/phytoscope/training
        - src/phytoscope/metrics
        - src/phytoscope/inference
        - src/phytoscope/evaluation
        - src/phytoscope/${item.package}
      outs:
        - models/${key}
        - build/resampled/validation-${key}.json
      metrics:
        - metrics/validation/${key}.json: { cache: false }

  evaluate:
    foreach:
      detector: { package: detection, score: ap50_voc11, table: precision_recall, template: linear, x: recall, y: precision }
      classifier: { package: classification, score: sensitivity, table: confusion, template: confusion, x: predicted, y: actual }
    do:
      cmd: python -m stages.evaluate ${key}
      deps:
        - stages/evaluate.py
        - requirements.txt
        - build/store/pixels.arrow
        - build/splits/${key}.parquet
        - build/splits/metadata.json
        - models/${key}
        - src/phytoscope/errors.py
        - src/phytoscope/tether.py
        - src/phytoscope/exif.py
        - src/phytoscope/methods.py
        - src/phytoscope/tiling.py
        - src/phytoscope/text.py
        - src/phytoscope/resolved.py
        - src/phytoscope/progress.py
        - src/phytoscope/store.py
        - src/phytoscope/outputs.py
        - src/phytoscope/photos.py
        - src/phytoscope/canvas.py
        - src/phytoscope/modelfile.py
        - src/phytoscope/trunks
        - src/phytoscope/training
        - src/phytoscope/metrics
        - src/phytoscope/inference
        - src/phytoscope/evaluation
        - src/phytoscope/${item.package}
      outs:
        - build/predictions/${key}.json
        - build/predictions/${key}.csv
        - build/resampled/test-${key}.json
      metrics:
        - metrics/${key}.json: { cache: false }
      plots:
        - plots/${key}/per_class.json:
            cache: false
            template: bar_horizontal
            x: ${item.score}
            y: class
        - plots/${key}/${item.table}.json:
            cache: false
            template: ${item.template}
            x: ${item.x}
            y: ${item.y}

  report:
    cmd: python -m stages.report
    deps:
      - stages/report.py
      - requirements.txt
      - build/download/listing.parquet
      - build/store/pixels.arrow
      - build/store/audit.json
      - build/splits/all.parquet
      - build/splits/detector.parquet
      - build/splits/classifier.parquet
      - build/synthetic
      - build/trained/classifier
      - build/predictions/detector.json
      - build/predictions/classifier.json
      - models/detector
      - models/classifier
      - metrics/split.json
      - metrics/synthesis.json
      - metrics/detector.json
      - metrics/classifier.json
      - metrics/validation/detector.json
      - metrics/validation/classifier.json
      - plots/synthesis/curve.json
      - plots/detector/curve.json
      - plots/detector/per_class.json
      - plots/classifier/curve.json
      - plots/classifier/per_class.json
      - src/phytoscope/errors.py
      - src/phytoscope/tether.py
      - src/phytoscope/exif.py
      - src/phytoscope/tiling.py
      - src/phytoscope/resolved.py
      - src/phytoscope/store.py
      - src/phytoscope/outputs.py
      - src/phytoscope/photos.py
      - src/phytoscope/canvas.py
      - src/phytoscope/modelfile.py
      - src/phytoscope/text.py
      - src/phytoscope/inference
      - src/phytoscope/report
    params:
      - resolved.yaml: [seed, dataset, ingest, split, detector, classifier, synthesis]
    outs:
      - report
