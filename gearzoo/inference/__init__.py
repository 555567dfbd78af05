"""Using a trained model: on files, on other datasets, and outside Python."""
