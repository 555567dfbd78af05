# The ECA-CN paper's comparison table.
experiment: eca_cn_phm2009
models: [eca_cn, fft_cnn, random_forest, svm, fnn, wt_mlcnn]
