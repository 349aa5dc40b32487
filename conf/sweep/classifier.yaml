classifier.learning_rate: { low: 0.0003, high: 0.01, log: true }
classifier.dropout: { low: 0.0, high: 0.6 }
classifier.label_smoothing: [0, 0.1, 0.2]
