"""The built-in methods. Each module here is imported, and so registered, on first use."""
