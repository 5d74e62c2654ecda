"""The nightly job: keeps a study's model up to date, and replaces it only with one that is shown to be better."""
