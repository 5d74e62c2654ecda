"""Auditable medical image classifiers, built from named and cited clinical signs."""

import importlib
from typing import Any

# Imported on first use, so that a command pays only for what it runs.
_PUBLIC = {
    "InputError": "errors",
    "RunFailure": "errors",
    "SignsmithError": "errors",
    "Study": "study.settings",
    "load_study": "study.loading",
    "check": "jobs.check",
    "estimate": "jobs.estimate",
    "run": "jobs.run",
    "refine": "jobs.refine.job",
    "stack": "jobs.stack",
    "Predictor": "models.predictor",
    "predict": "models.predictor",
    "load_model": "models.loading",
    "evaluate": "jobs.evaluate",
    "evolve": "jobs.evolve",
    "audit": "auditing.audit",
    "replay": "jobs.replay",
    "review": "jobs.review",
    "SignClassifier": "estimators",
    "SignTransformer": "estimators",
}
__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'signsmith' has no attribute {name!r}")
    return getattr(importlib.import_module(f"signsmith.{_PUBLIC[name]}"), name)
