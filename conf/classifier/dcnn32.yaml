defaults:
  - _paper
  - _self_

architecture: dcnn32
epochs: 10
