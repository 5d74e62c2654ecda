"""Scores, resampling and statistical tests, as plain functions over arrays."""
