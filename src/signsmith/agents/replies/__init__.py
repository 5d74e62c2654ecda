"""Reads what a language model wrote, however loosely it kept to the form that was asked for."""
