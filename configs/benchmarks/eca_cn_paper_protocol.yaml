# ECA-CN and its ablations with the paper's numbers of training, validation and test windows.
data: {name: phm2009, channels: [0]}
repeats: 10
models: [eca_cn, eca_cn_relu, cn_gelu]
protocols: [paper]
