# Rigs never seen: CWRU's two ends and MFPT, each in turn. data.root is their manifest.csv.
data: {name: recordings, window: 24000}
protocols: [rig]
repeats: 1
models: [ordernet, gearnet]
