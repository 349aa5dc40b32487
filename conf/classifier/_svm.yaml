defaults:
  - _paper
  - _self_

architecture: svm
image_size: 128
