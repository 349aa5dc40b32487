# Choices and overrides; null means "as in conf/". Every key is described in docs/settings.md.
use:
  dataset: demo # demo, photos (the data/ folder), plantvillage, plantdoc, apple
  budget: quick # quick (minutes on a laptop), full (the best result, on a GPU)
  detector: null # dense, ssd, faster_rcnn, rfcn, none
  classifier: null # pretrained, dcnn32, dcnn350, none, or another name in conf/classifier
  synthesis: null # dcgan, none
  study: null # a system from one of the two papers: a name in conf/study

seed: null
start_from: conf/no-saved-model # or saved models to fine-tune. Never null: DVC tracks this path

dataset:
  archive: null

split:
  seed: null
  validation: null
  test: null
  keep_given: null
  holdout: null # a metadata column, such as farm
  folds: null

detector:
  trunk: null
  pretrained: null
  frozen_stages: null
  image_size: null
  epochs: null
  min_steps: null
  batch_size: null
  optimizer: null
  learning_rate: null
  anchor_ratios: null
  augmentation:
    flip: null
    zoom: null
    colour: null
    mosaic: null

classifier:
  trunk: null
  pretrained: null
  frozen_stages: null
  image_size: null
  epochs: null
  min_steps: null
  batch_size: null
  optimizer: null
  learning_rate: null
  augmentation:
    flip: null
    zoom: null
    colour: null
    background: null

synthesis:
  per_class: null
  image_size: null
  epochs: null
  min_steps: null

runtime:
  workers: null
  device: null
