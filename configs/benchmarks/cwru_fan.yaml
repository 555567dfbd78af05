# Bearings never seen, at CWRU's fan end: each fault size in turn. data.root is cwru_fan.csv.
data: {name: recordings, window: 24000}
protocols: [size]
repeats: 1
models: [ordernet, gearnet]
