"""ETAS: the search for a genome. Only `training` imports torch, and it runs in a training sandbox."""
