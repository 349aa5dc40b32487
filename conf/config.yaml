# Later entries win: models, then the budget, the data set and the study. params.yaml's own values come last.
defaults:
  - _self_
  - detector: dense
  - classifier: pretrained
  - synthesis: none
  - budget: quick
  - dataset: demo
  - study: none

seed: 0

dataset:
  archive: null # an archive that you fetched by hand, used instead of downloading it

ingest: {} # see docs/photos.md

split:
  seed: 0
  validation: 0.2
  test: 0.1
  keep_given: true # keep the train/validation/test split that a folder already has
  holdout: null # a metadata column, such as farm: test on values of it that training never saw
  held_out: [] # which of its values; by default the seed picks
  folds: 0 # cross-validation of the classifier, inside the training photos

runtime: # no stage tracks these
  workers: 0 # threads that decode photos; 0 is one per core
  device: auto # or cpu, cuda, cuda:1
  checkpoint_seconds: 30
