defaults:
  - _base
  - _self_

architecture: rfcn
clip: 10
epochs: ${budget.rfcn.epochs}
proposals: ${budget.rfcn.proposals}
roi_samples: ${budget.rfcn.roi_samples}
auto_size: ${budget.rfcn.auto_size}
