# @package _global_
defaults:
  - _apple_paper
  - _self_
  - override /detector: none
  - override /classifier: svm_ccv_clbp_zernike
  - override /synthesis: none
