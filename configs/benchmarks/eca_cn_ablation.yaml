# The ECA-CN paper's ablation: ReLU for GELU, and no attention.
experiment: eca_cn_phm2009
models: [eca_cn, eca_cn_relu, cn_gelu]
