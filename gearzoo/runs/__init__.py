"""Runs: their folders and records, and the workers and observers that carry them out."""
