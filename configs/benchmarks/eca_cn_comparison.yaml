# The ECA-CN paper's comparison table.
data: {name: phm2009, channels: [0]}
repeats: 10
models: [eca_cn, fft_cnn, random_forest, svm, fnn, wt_mlcnn]
