# Written by the configure stage from params.yaml and conf/ (a2af78aa3d35). Do not edit.
seed: 0
dataset:
  name: demo
  archive: null
  demo_photos: null
ingest:
  max_unusable: 0.05
  missing_labels_are_negatives: null
  group_near_copies: true
  derive_boxes: true
  class_depth: null
  levels: null
  burst_seconds: 5.0
  class_map: {}
split:
  seed: 0
  validation: 0.2
  test: 0.1
  keep_given: true
  holdout: null
  held_out: []
  folds: 0
detector:
  optimizer: adamw
  learning_rate: 0.002
  momentum: 0.9
  square_decay: 0.999
  epsilon: 1.0e-08
  weight_decay: 0.05
  schedule: cosine
  batch_size: 16
  clip: 5.0
  averaging: 0.05
  precision: auto
  processes: 1
  nodes: 1
  trunk: vit_small_patch14_dinov2.lvd142m
  pretrained: true
  frozen_stages: auto
  frozen_norm: false
  trunk_rate: auto
  layer_decay: auto
  image_size: auto
  auto_size:
  - 140
  - 448
  epochs: 12
  min_steps: 300
  augmentation:
    flip: both
    zoom: 0.3
    shift: 0.1
    colour: 0.2
    mosaic: 0.0
    background: 0.0
  start_from: null
  architecture: dense
  source: null
  width: 128
  fine_level: auto
  anchor_ratios:
  - 0.5
  - 1.0
  - 2.0
  proposals: 300
  roi_samples: 64
  crop_size: 14
  nms_iou: 0.5
  max_detections: auto
  tiles: auto
classifier:
  optimizer: adamw
  learning_rate: 0.002
  momentum: 0.9
  square_decay: 0.999
  epsilon: 1.0e-08
  weight_decay: 0.05
  schedule: cosine
  batch_size: 64
  clip: 5.0
  averaging: 0.0
  precision: auto
  processes: 1
  nodes: 1
  trunk: vit_small_patch14_dinov2.lvd142m
  pretrained: true
  frozen_stages: auto
  frozen_norm: false
  trunk_rate: auto
  layer_decay: auto
  image_size: auto
  auto_size:
  - 140
  - 140
  epochs: 30
  min_steps: 600
  augmentation:
    flip: both
    zoom: 0.3
    shift: 0.1
    colour: 0.2
    mosaic: 0.0
    background: 0.0
  start_from: null
  architecture: pretrained
  source: null
  features: all
  dropout: 0.25
  attention: none
  descriptors: []
  views: 1
  label_smoothing: 0.1
  svm_penalty: 10.0
synthesis:
  optimizer: adamw
  learning_rate: 0.0005
  momentum: 0.5
  square_decay: 0.999
  epsilon: 1.0e-08
  weight_decay: 0.0
  schedule: constant
  batch_size: 16
  clip: 0.0
  averaging: 0.05
  precision: auto
  processes: 1
  nodes: 1
  architecture: dcgan
  per_class: 24
  image_size: 32
  epochs: 1
  min_steps: 700
  judge: resnet18.a1_in1k
runtime:
  workers: 0
  device: auto
  checkpoint_seconds: 30.0
