defaults:
  - /_optimization@_here_
  - _self_

architecture: dcgan
per_class: 1000
image_size: 32 # or 64
epochs: ${budget.dcgan.epochs}
min_steps: ${budget.dcgan.min_steps}
batch_size: 16
learning_rate: 0.0005
momentum: 0.5
weight_decay: 0
schedule: constant
clip: 0
averaging: 0.05
judge: resnet18.a1_in1k # the pretrained trunk in whose features KID is measured; null skips that
