"""`review`: records a reviewer's decision on a sign."""

from pathlib import Path

from signsmith.auditing.audit import audit
from signsmith.boundary.ledger import Ledger
from signsmith.boundary.signature import own_public_key, sign_head
from signsmith.errors import InputError
from signsmith.models.loading import load_signs
from signsmith.runs import registry
from signsmith.runs.folder import locked, model_path, require_run, run_id

MAX_REASON_CHARACTERS = 2000


def review(run: Path | str, sign: str, *, accept: bool, reason: str, reviewer: str) -> dict[str, str]:
    """Record a decision on a sign in a run's ledger.

    Parameters
    ----------
    run, sign : path, str
        The run's folder, and the name of one of its model's signs.
    accept : bool
        A rejected sign stays out of later runs on this task or these classes.
    reason, reviewer : str
        Why, and who decides.

    Returns
    -------
    dict
        The decision as recorded, and the path of the run's new `anchor`.

    Examples
    --------
    >>> signsmith.review("runs/moles", "lesion_size", accept=True, reason="Sound.", reviewer="AB")["decision"]
    'accept'
    """
    run = require_run(Path(run)).parent
    if not reason.strip() or len(reason) + len(reviewer) > MAX_REASON_CHARACTERS:
        raise InputError(f"Give a reason for the decision, of at most {MAX_REASON_CHARACTERS:,} characters.")
    with locked(run):
        # Signing a run that fails its audit would hide the fault.
        if (checked := audit(run)).status != "passed" or checked.public_key != own_public_key():
            cause = f"it fails its audit ({checked.faults[0].name})" if checked.faults else "another machine signed it"
            raise InputError(f"No review can be added to {run}: {cause}. Reviews are recorded where the run was made.")
        model = load_signs(model_path(run))
        signs = {each.name.casefold().replace("_", " "): each for each in model.signs}
        if (found := signs.get(sign.strip().casefold().replace("_", " "))) is None:
            raise InputError(f"The model has no sign called {sign!r}. The report lists its signs.")
        decision = {
            "sign": found.name,
            "decision": "accept" if accept else "reject",
            "reason": reason,
            "reviewer": reviewer,
        }
        ledger = Ledger(run)
        registry.record_review(model.manifest.task, model.manifest.classes, found, accept)
        ledger.append("review", decision | {"digest": found.digest})
        return decision | {"anchor": str(sign_head(ledger, run_id(ledger)))}
