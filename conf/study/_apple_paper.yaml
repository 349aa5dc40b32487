# @package _global_
# What every row of the apple paper's Table 2 shares: 70/30, with ten folds inside the 70.
split: { validation: 0, test: 0.3, folds: 10, keep_given: false }
classifier: { min_steps: 0 }
