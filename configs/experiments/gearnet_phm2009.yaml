# gearnet on all five speeds and both loads, with both sensors and a window of 0.49 s.
model: gearnet
data:
  name: phm2009
  speeds: [30, 35, 40, 45, 50]
  loads: [low, high]
  channels: [0, 1]
  window: 32768
repeats: 3
