# Held-out speeds by time and by angle. A tracked window is as long as the plain one at 40 Hz.
experiment: gearnet_phm2009
protocols: [speed]
repeats: 1
models:
  - gearnet
  - {name: gearnet, label: gearnet by angle, data: {turns: 20}}
  - {name: eca_cn, data: {window: 2048, stride: 2048}}
  - {name: eca_cn, label: eca_cn by angle, data: {window: 2048, stride: 2048, turns: 1.25}}
