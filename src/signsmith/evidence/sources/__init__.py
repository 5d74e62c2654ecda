"""Live literature services. Each module here that sets `SOURCE` is one that a study can name."""
