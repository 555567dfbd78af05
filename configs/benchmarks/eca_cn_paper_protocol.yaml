# ECA-CN and its ablations with the paper's numbers of training, validation and test windows.
experiment: eca_cn_phm2009
models: [eca_cn, eca_cn_relu, cn_gelu]
protocols: [paper]
