"""These tests use only the command line and the documented Python, so they also pass under the releases themselves."""

import pytest
from support.releases import RELEASES, Stored


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path, monkeypatch):
    """With the release's own SIGNSMITH_HOME, whose signing key is a throwaway."""
    monkeypatch.setenv("SIGNSMITH_HOME", str(tmp_path / "stored/home"))
    return Stored(release, tmp_path / "stored")
