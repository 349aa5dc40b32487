defaults:
  - dcgan
  - _self_

architecture: none
