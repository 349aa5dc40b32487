defaults:
  - _base
  - _self_

architecture: rfcn
clip: 10
