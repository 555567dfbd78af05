# Anomaly detection from healthy recordings alone, with two sensors and with one.
experiment: gearnet_phm2009
repeats: 1
models:
  - anomaly
  - {name: anomaly, label: anomaly on one sensor, data: {channels: [0]}}
protocols: [recording, speed, load]
