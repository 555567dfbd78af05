"""Reading finished runs: comparisons, figures and the report."""
