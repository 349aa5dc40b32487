# The detection paper's random search over an optimizer's settings. The ranges span its Table 3.
detector.optimizer: [sgd, rmsprop, adam]
detector.learning_rate: { low: 0.0001, high: 0.01, log: true }
detector.momentum: [0, 0.9]
detector.square_decay: [0.9, 0.95, 0.999, 0.9997]
detector.epsilon: { low: 1.0e-8, high: 0.01, log: true }
