"""Views of a run for people: the report, the model card and the private gallery."""
