defaults:
  - _svm
  - _self_

descriptors: [isadh, glcm]
