"""The base class, the layers that models share, and the zoo."""
