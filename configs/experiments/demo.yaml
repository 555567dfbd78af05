# Three seeds of ECA-CN on the simulated gearbox. It needs no files, network or account.
model: eca_cn
data: simulated
recipe:
  epochs: 10
repeats: 3
