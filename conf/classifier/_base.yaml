defaults:
  - /_training@_here_
  - _self_

trunk: null
auto_size: [32, 32]
features: all # of a transformer: four depths, or the last, which carries over better to other settings
views: 1
label_smoothing: 0
dropout: 0.25
attention: none
descriptors: []
svm_penalty: 10
