"""Whether a quote supports a sign for a task, checked by a lexicon and not by a model."""
