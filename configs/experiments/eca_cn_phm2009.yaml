# ECA-CN at its paper's conditions: helical gears, low load, 30/40/50 Hz, the input-side sensor.
model: eca_cn
data:
  name: phm2009
  channels: [0]
repeats: 10
