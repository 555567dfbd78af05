# Bearings never seen, at CWRU's drive end: each fault size in turn. data.root is cwru_drive.csv.
data: {name: recordings, window: 24000}
protocols: [size]
repeats: 1
models: [ordernet, gearnet]
