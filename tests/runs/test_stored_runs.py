"""What release 0.1 stored. The archive is its run of `small_study` with one program, less `private/`."""

import csv
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

import signsmith
from signsmith.boundary.ledger import Ledger
from signsmith.errors import RunFailure
from signsmith.programs.linking import toolkit_sources
from signsmith.runs.folder import open_run
from signsmith.search import signs as searching


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("run-of-0.1.tar.xz"), tmp_path, filter="data")
    return tmp_path


def test_its_run_passes_the_audit_and_counts_as_finished(stored):
    assert signsmith.audit(stored / "run", anchor=stored / "anchor.json").status == "passed"
    identity = Ledger(stored / "run").entries[0].data["identity"]
    with open_run(stored / "run", {name: it for name, it in identity.items() if name != "toolkit"}, {}) as ledger:
        assert ledger.entries[-1].kind == "run_finished"


def test_its_model_predicts_as_it_did(stored, small_study):
    with (stored / "predictions.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["fold"] == "fold-1"]
    with signsmith.Predictor(stored / "run/models/fold-1.signsmith") as predictor:
        assert predictor.model.toolkit != toolkit_sources()
        predictions = predictor.predict([small_study.cohort.path.parent / row["image"] for row in rows])
    expected = [float(row["probability_melanoma"]) for row in rows]
    assert [each.probabilities["melanoma"] for each in predictions] == pytest.approx(expected, abs=0.02)


def test_a_half_frozen_run_goes_on_with_its_own_toolkit_and_replays(small_study, tmp_path, monkeypatch):
    older = toolkit_sources() | {"older.py": ""}
    stop, freeze = threading.Event(), searching.Searches._freeze

    def freeze_one(searches, name, *rest):
        if name != "fold-1":
            stop.wait()
            raise RunFailure("stopped")
        try:
            return freeze(searches, name, *rest)
        finally:
            stop.set()

    with monkeypatch.context() as patch, pytest.raises(RunFailure):
        patch.setattr("signsmith.sandbox.pool.toolkit_sources", lambda: older)
        patch.setattr(searching.Searches, "_freeze", freeze_one)
        signsmith.run(small_study, tmp_path)
    (cache := tmp_path / "private/measurements.sqlite").unlink()
    with closing(sqlite3.connect(cache)) as database:  # as 0.1 left it
        database.executescript("CREATE TABLE batches (readings); INSERT INTO batches VALUES ('old values')")

    assert signsmith.load_model(signsmith.run(small_study, tmp_path).model).toolkit == older
    assert b"old values" not in cache.read_bytes()
    assert signsmith.replay(tmp_path).reproduced
