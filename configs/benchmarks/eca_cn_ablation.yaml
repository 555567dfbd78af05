# The ECA-CN paper's ablation, under the default protocol and under the paper's.
experiment: eca_cn_phm2009
models: [eca_cn, eca_cn_relu, cn_gelu]
protocols: [recording, paper]
