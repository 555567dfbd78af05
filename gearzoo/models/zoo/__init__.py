"""The built-in models. Every module here is imported, and so registered, automatically."""
