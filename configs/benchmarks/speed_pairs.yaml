# UDTL's setting: train on one speed and test on another, for the 12 ordered pairs.
data: {name: phm2009, loads: [high], repeats: [1], channels: [0], window: 1024, protocol: speed}
repeats: 3
models: [gearnet, eca_cn, wdcnn]
protocols:
  - {speeds: [30, 35], holdout: [30, 35]}
  - {speeds: [30, 40], holdout: [30, 40]}
  - {speeds: [30, 45], holdout: [30, 45]}
  - {speeds: [35, 40], holdout: [35, 40]}
  - {speeds: [35, 45], holdout: [35, 45]}
  - {speeds: [40, 45], holdout: [40, 45]}
