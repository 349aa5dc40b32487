# Each key takes a list of values, or a range. Two whole numbers make a range of whole numbers.
detector.learning_rate: { low: 0.0003, high: 0.01, log: true }
detector.weight_decay: { low: 0.001, high: 0.3, log: true }
detector.averaging: [0.02, 0.05, 0.15]
