# @package _global_
# Leaves that the code draws, with the apple paper's pipeline switched on so that every stage has work.
defaults:
  - override /synthesis: dcgan
  - override /classifier: dcnn32

dataset:
  name: demo

synthesis:
  per_class: 40
  epochs: 1
  min_steps: 250

classifier:
  min_steps: 150
