# ECA-CN at its paper's conditions: helical gears, low load, 30/40/50 Hz, the input-side sensor.
model: eca_cn
data:
  name: phm2009
  channels: [0]
repeats: 10
for_model:
  # Two thirds of the model's own 20 epochs. See "Fewer epochs" in docs/speed.md.
  eca_cn:
    recipe: {lr: 0.01, epochs: 13, beta2: 0.95}
