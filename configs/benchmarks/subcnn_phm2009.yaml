# SubCNN against a single branch on PHM 2009, at the window of the SubCNN paper.
experiment: eca_cn_phm2009
data: {window: 3600}
models: [subcnn, cnn]
