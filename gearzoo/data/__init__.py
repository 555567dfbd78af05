"""Datasets as tables of recordings, and the one way from there to batches."""
