"""Many runs at once: sweeps and benchmark grids."""
