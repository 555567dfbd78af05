# gearnet and the field's standard baselines at the ECA-CN paper's conditions.
experiment: eca_cn_phm2009
models: [gearnet, wdcnn, resnet1d, bilstm, inception_time]
