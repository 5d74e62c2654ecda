"""Freezing: a search's model is saved and recorded, and from then on nothing may change it."""

from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from signsmith.boundary.ledger import Ledger
from signsmith.cohort.cohort import Cohort
from signsmith.errors import RunFailure
from signsmith.models.interface import FrozenModel
from signsmith.models.loading import load_model
from signsmith.progress import Progress
from signsmith.runs import registry
from signsmith.runs.folder import model_path

Kind = TypeVar("Kind", bound=FrozenModel)


@dataclass(frozen=True)
class SearchResult:
    """The model that a search ended with."""

    name: str
    model: FrozenModel
    rows: np.ndarray  # its development data
    facts: dict[str, Any] = field(default_factory=dict)  # for the ledger
    in_words: str = ""  # for the user, after the word "frozen"


def freeze(ledger: Ledger, cohort: Cohort, result: SearchResult, progress: Progress) -> None:
    model, path = result.model, model_path(ledger.folder, result.name)
    model.save(path)
    registry.count("development", model.fingerprint, (cohort.digests[row] for row in result.rows))
    ledger.append("frozen", {"fingerprint": model.fingerprint, **result.facts}, key=result.name, files=[path])
    progress(f"{result.name}: frozen{result.in_words}")


def load_frozen(ledger: Ledger, name: str, kind: type[Kind]) -> Kind:
    """From its file, so that what is tested is what was recorded."""
    model, entry = load_model(path := model_path(ledger.folder, name)), ledger.find("frozen", name)
    if not (isinstance(model, kind) and entry and model.fingerprint == entry.data["fingerprint"]):
        raise RunFailure(f"{path} is not the model that this run froze. Choose another --out.")
    return model
