"""Auditable medical image classifiers, built from named and cited clinical signs.

Examples in the docstrings use the folders of docs/walkthroughs.md: the cohort `moles/` and its run `runs/moles`.
`images` and `labels` are that cohort's columns.
"""

import lazy_loader

# `__init__.pyi` lists the public names. Each is imported on first use, so that a command pays only for what it runs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
