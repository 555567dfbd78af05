# Train on four speeds and test on the fifth, for each of the five.
experiment: gearnet_phm2009
protocols: [speed]
models:
  - gearnet
  - {name: gearnet, label: gearnet at an equal window, data: {window: 2048, stride: 2048}}
  - {name: eca_cn, data: {window: 2048, stride: 2048}}
  - {name: wdcnn, data: {window: 2048, stride: 2048}}
