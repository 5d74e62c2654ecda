"""What a release's manual and --help showed still works."""

import json
from pathlib import Path

import pytest
from releases import record
from support.manual import assert_the_walkthroughs_run, steps

import signsmith
from signsmith.programs import toolkit

TODAYS_WALKTHROUGHS = Path(__file__).resolve().parents[2] / "docs/walkthroughs.md"


@pytest.fixture
def names(release):
    return json.loads((release / "names.json").read_text())


def test_every_import_works(names):
    assert names["imports"] and names["signsmith"] and names["toolkit"]
    exec("\n".join(names["imports"]), {})
    assert [name for name in names["signsmith"] if not callable(getattr(signsmith, name, None))] == []
    assert [name for name in names["toolkit"] if not hasattr(toolkit, name)] == []


def test_every_command_and_option_exists(names):
    shown, today = (
        {(command, option) for command, options in listing.items() for option in options}
        for listing in (names["options"], record.options())
    )
    assert ("run", "--task") in shown and shown - today == set()


def test_every_setting_exists(names):
    assert "evidence.literature" in names["settings"] and "qdrant.url" in names["assistant settings"]
    assert set(names["settings"]) - set(record.settings(signsmith.Study)) == set()
    assert set(names["assistant settings"]) - set(record.assistant_settings()) == set()


@pytest.mark.slow
def test_the_walkthroughs_run_unchanged(release, tmp_path, fresh_home):
    if steps(page := release / "walkthroughs.md") == steps(TODAYS_WALKTHROUGHS):
        pytest.skip("they are today's walkthroughs, which test_manual.py runs")
    assert_the_walkthroughs_run(page, tmp_path)
