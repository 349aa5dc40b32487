# @package _global_
# What every column of the detection paper's Table 4 shares. Details that it leaves open are TensorFlow's.
split: { validation: 0.2, test: 0.1 }
detector:
  image_size: 300
  tiles: false
  epochs: 126
  batch_size: 24 # 200,000 steps make 126 epochs of its 38,017 photos
  schedule: three_step
  averaging: 0
  frozen_stages: 2
  width: 512
  proposals: 300
  roi_samples: 64
  crop_size: 14
  trunk_rate: 1
  augmentation: { flip: horizontal, zoom: 0, shift: 0, colour: 0 }
