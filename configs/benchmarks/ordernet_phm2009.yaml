# ordernet on gear faults: PHM 2009's held-out speeds and loads, with windows of 2 s.
experiment: gearnet_phm2009
data: {window: 131072}
protocols: [speed, load]
repeats: 1
models: [ordernet]
