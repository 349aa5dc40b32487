defaults:
  - _svm
  - _self_

descriptors: [gch, lbp]
