defaults:
  - _svm
  - _self_

descriptors: [ccv, clbp, zernike]
