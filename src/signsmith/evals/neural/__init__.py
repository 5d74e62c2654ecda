"""The baselines that are neural networks. All but `checkpoints` need the torch extra."""

from importlib import import_module
from typing import Any

from signsmith.evals.arms import Unavailable

LIBRARIES = ("torch", "transformers")


def load(module: str) -> Any:
    """One of this package's modules, unless the libraries that they need are missing."""
    try:
        for library in LIBRARIES:
            import_module(library)
    except ImportError:
        raise Unavailable('PyTorch or transformers is not installed: pip install ".[torch]"') from None
    return import_module(f"{__name__}.{module}")
