defaults:
  - pretrained
  - _self_

architecture: none
