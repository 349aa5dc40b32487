defaults:
  - /_training@_here_
  - _self_

trunk: null
auto_size: [32, 32]
views: 1
label_smoothing: 0
dropout: 0.25
attention: none
descriptors: []
svm_penalty: 10
