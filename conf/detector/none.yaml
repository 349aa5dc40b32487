defaults:
  - dense
  - _self_

architecture: none
