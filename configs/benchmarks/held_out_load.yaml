# Train on one load and test on the other, both ways.
experiment: gearnet_phm2009
protocols: [load]
models:
  - gearnet
  - {name: gearnet, label: gearnet at an equal window, data: {window: 2048, stride: 2048}}
  - {name: eca_cn, data: {window: 2048, stride: 2048}}
  - {name: wdcnn, data: {window: 2048, stride: 2048}}
