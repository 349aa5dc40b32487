defaults:
  - _paper
  - _self_

architecture: cnn2d
