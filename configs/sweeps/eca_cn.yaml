# ECA-CN's optimizer, regularisation and capsule size, three seeds a trial, with pruning.
name: eca_cn
method: bayes
run_cap: 24
metric: {name: val/loss, goal: minimize}
command: ["${env}", gearzoo, train, eca_cn_phm2009, recipe.epochs=20, repeats=3, "${args}"]
early_terminate: {type: hyperband, min_iter: 3, eta: 3}
parameters:
  recipe.lr: {distribution: log_uniform_values, min: 0.0005, max: 0.02}
  recipe.weight_decay: {values: [0.0, 0.01, 0.1]}
  recipe.batch_size: {values: [32, 64, 128]}
  data.noise: {values: [0.0, 0.1, 0.3]}
  model.class_size: {values: [8, 10, 16]}
