defaults:
  - _base
  - _self_

architecture: ssd
anchor_ratios: [1, 2, 0.5, 3, 0.3333]
