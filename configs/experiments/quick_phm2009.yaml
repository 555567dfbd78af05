# A quick way past 99.6 % at the ECA-CN paper's conditions: one short WDCNN fit on two threads.
model: wdcnn
data:
  name: phm2009
  channels: [0]
recipe:
  epochs: 6
repeats: 1
threads: 2
for_model:
  # On validation data it does as well as the default width.
  wdcnn:
    model: {width: 16}
    recipe: {optimizer: muon, lr: 0.02, epochs: 10}
