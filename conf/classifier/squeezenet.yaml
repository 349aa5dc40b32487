defaults:
  - _paper
  - _self_

architecture: squeezenet
