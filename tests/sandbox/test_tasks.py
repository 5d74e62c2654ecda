import numpy as np

from signsmith.sandbox.inside import parcels
from signsmith.sandbox.tasks import Outcome, TaskFault, checkpointed
from signsmith.storage import sha256

OUTCOME, FAULT = Outcome({"x": np.arange(3)}, {"loss": 1}), TaskFault("memory", "too large")


def test_an_outcome_is_kept_under_the_name_that_stored_runs_use(tmp_path):
    checkpointed(tmp_path, [1, "a"], lambda: OUTCOME)
    assert (tmp_path / sha256('[1,"a"]')).read_bytes() == parcels.encode(OUTCOME.facts, OUTCOME.arrays)
    kept = checkpointed(tmp_path, [1, "a"], lambda: FAULT)
    assert (kept.arrays["x"].tolist(), kept.facts) == ([0, 1, 2], {"loss": 1})
    assert checkpointed(tmp_path, [1, "b"], lambda: FAULT) is FAULT


def test_a_fault_is_kept_only_under_named_limits_and_until_they_change(tmp_path):
    checkpointed(tmp_path, [1], lambda: FAULT)
    assert not list(tmp_path.iterdir())
    checkpointed(tmp_path, [1], lambda: FAULT, "small")
    assert checkpointed(tmp_path, [1], lambda: OUTCOME, "small") == FAULT
    assert checkpointed(tmp_path, [1], lambda: OUTCOME, "large") is OUTCOME
