import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.upgrades import upgraded_environment

import signsmith


def entries(run, kind):
    lines = map(json.loads, (run / "ledger.jsonl").read_bytes().splitlines())
    return [entry["data"] for entry in lines if entry["kind"] == kind]


def public_files(run):
    files = (path for path in run.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if "private" not in path.relative_to(run).parts}


def give_the_replies_that_are_due(stored):
    """And take away those that were read, so that a repeated request would find none."""
    for reply in (stored.folder / "exchange").glob("*.reply.md"):
        reply.unlink()
    shutil.copytree(stored.folder / "later-replies", stored.folder / "exchange", dirs_exist_ok=True)


@pytest.mark.parametrize("name", ["run", "concepts", "classes", "stack"])
def test_a_finished_run_is_left_as_it_is_and_passes_its_audit(stored, name):
    if name != "run":
        pytest.importorskip("torch")
    before = public_files(stored.folder / name)
    stored.assert_same(f"rerun {name}", stored.repeat(f"rerun {name}"))
    assert public_files(stored.folder / name) == before
    stored.assert_same(f"audit {name}", audited := stored.repeat(f"audit {name}"))
    assert audited["status"] == "passed"


def test_a_run_that_was_handed_over_passes_on_another_machine_until_it_is_edited(stored, monkeypatch):
    run, anchor = stored.folder / "run", stored.answer("rerun run")["anchor"]
    shutil.rmtree(run / "private")
    monkeypatch.setenv("SIGNSMITH_HOME", str(stored.folder / "another home"))
    audited = stored.repeat("audit run", "--anchor", anchor)
    stored.assert_same("audit run", audited)
    assert [(each["sign"], each["reason"]) for each in audited["reviews"]] == [
        ("lesion_size", "It depends on the zoom.")
    ]
    (run / "programs/final-round-1-program-1.py").write_text("# edited")
    faults = stored.repeat("audit run", "--anchor", anchor, exit_codes=[5])["faults"]
    assert [fault["name"] for fault in faults] == ["program-swapped"]


def test_a_run_replays(stored):
    study = stored.folder / "run/private/study.json"
    settings = json.loads(study.read_bytes())
    settings["cohort"]["path"] = str(stored.folder / "moles/labels.csv")  # as if it had never been moved
    study.write_text(json.dumps(settings))
    replayed = stored.repeat("replay", exit_codes=[0, 5])
    assert replayed["balanced_accuracy"] == pytest.approx(stored.answer("replay")["balanced_accuracy"], abs=0.05)
    with stored.exactly():
        assert replayed["reproduced"]
        stored.assert_same("replay", replayed)


def test_a_half_finished_run_resumes_without_repeating_a_request(stored):
    run = stored.folder / "half"
    before, frozen = (run / "ledger.jsonl").read_bytes(), (run / "models/fold-1.signsmith").read_bytes()
    assert (len(entries(run, "frozen")), len(entries(run, "outbound")), len(entries(run, "reply"))) == (1, 13, 10)
    give_the_replies_that_are_due(stored)
    resumed = stored.repeat("resume")
    steps = [each["step"] for each in entries(run, "outbound")]
    assert len(steps) == len(set(steps)) == resumed["usage"]["calls"] == 16
    assert (run / "ledger.jsonl").read_bytes().startswith(before)
    assert (run / "models/fold-1.signsmith").read_bytes() == frozen
    assert signsmith.audit(run).status == "passed"
    replayed = signsmith.replay(run)
    assert all(same for name, same in replayed.models.items() if name != "fold-1") and len(replayed.models) == 4
    assert resumed["balanced_accuracy"] == pytest.approx(stored.answer("resume")["balanced_accuracy"], abs=0.05)
    with stored.exactly():
        assert replayed.reproduced and resumed["fingerprint"] == stored.answer("resume")["fingerprint"]
    with stored.exactly(searches_anew=True):  # other prompts take other numbers of tokens
        stored.assert_same("resume", resumed)


def test_a_half_finished_run_keeps_its_own_toolkit_and_drops_a_cache_of_another_format(stored, tmp_path):
    run, upgraded = stored.folder / "half", upgraded_environment(tmp_path)
    (cache := run / "private/measurements.sqlite").unlink()
    with closing(sqlite3.connect(cache)) as database:
        database.executescript("CREATE TABLE batches (readings); INSERT INTO batches VALUES ('old values')")
    give_the_replies_that_are_due(stored)
    resumed = stored.repeat("resume", env=upgraded)
    assert signsmith.load_model(run).toolkit == signsmith.load_model(run / "models/fold-1.signsmith").toolkit
    assert not any(b"old values" in path.read_bytes() for path in (run / "private").rglob("*") if path.is_file())
    with stored.exactly():
        assert resumed["fingerprint"] == stored.answer("resume")["fingerprint"]
        assert signsmith.replay(run).reproduced


def test_a_new_run_heeds_the_stored_review_and_counts_on_from_the_stored_home(stored):
    found, expected = stored.repeat("new run"), stored.answer("new run")
    assert "lesion_size" in [sign["name"] for sign in stored.answer("rerun run")["signs"]]
    assert "lesion_size" not in [sign["name"] for sign in found["signs"]]
    assert found["test_openings"] == expected["test_openings"] > 1
    assert found["usage"]["feedback_bits_in_all_runs"] == expected["usage"]["feedback_bits_in_all_runs"] > 0
    audited = signsmith.audit(stored.folder / "new")
    assert (audited.status, audited.public_key) == ("passed", stored.answer("audit run")["public_key"])
    with stored.exactly(searches_anew=True):
        stored.assert_same("new run", found, aside=["anchor", "fingerprint"])  # which covers the toolkit's text


def test_a_refinement_has_the_same_status_and_takes_another_night(stored):
    stored.assert_same("status", stored.repeat("status"))
    stored.assert_same("audit refined", stored.repeat("audit refined"))
    night, expected = stored.repeat("next night", exit_codes=[0, 10]), stored.answer("next night")
    assert (night["night"], night["images"]) == (3, expected["images"]) and night["images"]["new"] == 24
    assert night["test"] and signsmith.audit(stored.folder / "refined").status == "passed"
    with stored.exactly(searches_anew=True):
        stored.assert_same("next night", night, aside=["date", "sha256", "fingerprint", "path", "made_from"])


def test_a_benchmark_passes_its_audit_keeps_its_baseline_and_takes_another_arm(stored):
    """Its signs are searched for and scored again once any source file of the search has changed."""
    pytest.importorskip("matplotlib")
    folder = stored.folder / "benchmark"
    stored.assert_same("audit benchmark", stored.repeat("audit benchmark"))
    found = {name: stored.repeat(name) for name in ("rerun benchmark", "next arm")}
    arms = found["next arm"]["arms"]
    assert sorted(arm["name"] for arm in arms) == ["handcrafted", "learner:tree", "signs"]
    assert stored.answer("rerun benchmark")["arms"][1] in arms
    assert sum("handcrafted" in opening["arms"] for opening in entries(folder, "test_opened")) == 1
    assert signsmith.audit(folder).status == "passed"
    with stored.exactly(searches_anew=True):
        for name, answer in found.items():
            stored.assert_same(name, answer, aside=["test_openings", "notes"])
