# SubCNN's learning rate, batch size and number of branches, three seeds a trial, with pruning.
name: subcnn
method: random
run_cap: 12
metric: {name: val/balanced_accuracy, goal: maximize}
command: ["${env}", gearzoo, train, subcnn_two_stage, repeats=3, "${args}"]
early_terminate: {type: hyperband, min_iter: 10, eta: 3}
parameters:
  recipe:
    parameters:
      lr: {distribution: log_uniform_values, min: 0.0001, max: 0.002}
      batch_size: {values: [15, 30, 60]}
  model.clusters: {values: [null, 1, 2, 3]}
