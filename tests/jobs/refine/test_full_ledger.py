import pytest

from signsmith.boundary.ledger import Ledger, read_entries

resource = pytest.importorskip("resource")


def test_an_entry_that_does_not_fit_leaves_no_half_line_for_the_next(tmp_path):
    ledger, limits = Ledger(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="limit on file size"):
            ledger.append("long", {"text": "x" * 2000})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    ledger.append("short", {})
    assert [entry.kind for entry in read_entries(ledger.path)] == ["short"]
