defaults:
  - dcnn32
  - _self_

attention: hard
