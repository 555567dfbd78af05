"""Scoring a model: the one loop, its metrics, calibration, and the verdict on a recording."""
