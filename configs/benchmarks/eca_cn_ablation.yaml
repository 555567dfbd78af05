# The ECA-CN paper's ablation: ReLU for GELU, and no attention.
data: {name: phm2009, channels: [0]}
repeats: 10
models: [eca_cn, eca_cn_relu, cn_gelu]
