defaults:
  - _base
  - _self_

# The apple paper's training: no augmentation, a constant rate.
image_size: 32
optimizer: adam
schedule: constant
clip: 0
batch_size: 55
epochs: 35
augmentation: { flip: none, zoom: 0, shift: 0, colour: 0 }
