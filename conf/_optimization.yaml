optimizer: adamw
learning_rate: null # null here and in the next four: the optimizer's own (docs/settings.md)
momentum: null
square_decay: null
epsilon: null
weight_decay: null
schedule: cosine
clip: 5 # largest gradient norm; 0 is no limit
averaging: 0 # keep a running average of the weights over about this share of the steps
precision: auto # bf16 where the hardware has it
processes: 1 # on each node: one per GPU, which share each batch
nodes: 1
