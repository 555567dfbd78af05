# The SubCNN paper's comparison with a single branch, on its two-stage gearbox.
experiment: subcnn_two_stage
models: [subcnn, cnn]
