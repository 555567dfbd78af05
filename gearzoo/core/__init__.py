"""What everything else stands on: errors, files, the registry, and the shape of data."""
