# The clustered SubCNN ensemble on its paper's nine-class two-stage gearbox.
model: subcnn
data: two_stage
repeats: 10
