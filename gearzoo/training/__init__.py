"""One run of a model on a dataset: its config, folder, seeds, workers and tracking."""
