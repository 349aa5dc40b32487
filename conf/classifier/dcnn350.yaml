defaults:
  - _paper
  - _self_

architecture: dcnn350
image_size: 350
