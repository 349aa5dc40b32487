defaults:
  - _svm
  - _self_

descriptors: [hsv, clbp]
