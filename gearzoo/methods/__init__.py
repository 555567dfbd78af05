"""Ways to train any neural model for another machine or condition."""
