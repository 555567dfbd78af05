"""Settings: constructors as schemas, overrides, and a run's resolved config."""
