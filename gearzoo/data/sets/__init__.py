"""The built-in datasets. Every module here is imported, and so registered, automatically."""
